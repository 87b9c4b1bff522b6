# Every target makes the virtual environment it needs. `make run ARGS="env=Hopper-v5"` passes settings.
PYTHON ?= python3
ARGS ?= env=Pendulum-v1
BIN := .venv/bin

.PHONY: run test lint

run: .venv/plain
	$(BIN)/sac-train $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/plain
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
