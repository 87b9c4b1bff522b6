# Every target makes the virtual environment it needs. `make run ARGS="env=Hopper-v5"` passes settings.
PYTHON ?= python3
ARGS ?= env=Pendulum-v1
BIN := .venv/bin
# Unlike pip, on all cores. Some packages hold files that are not meant to compile.
COMPILE := $(BIN)/python -m compileall -qq -j0

.PHONY: run test lint

run: .venv/plain
	$(BIN)/sac-train $(ARGS)

test: .venv/dev
	$(COMPILE) sac_cli hydra_plugins
	$(BIN)/pytest -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile torch==2.13.0
	$(BIN)/pip install --quiet --no-compile --editable .
	$(COMPILE) .venv/lib || true
	touch $@

.venv/dev: .venv/plain
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	$(COMPILE) .venv/lib || true
	touch $@
