#!/usr/bin/env bash
# The tests on the oldest or the newest libraries that pyproject.toml allows. It needs uv.
# testbeds/versions.sh FOLDER PYTHON oldest|newest [ARGUMENTS FOR PYTEST]
set -euo pipefail
folder=$(realpath -m "$1") python=$2 age=$3
cd "$(dirname "$0")/.."

uv venv -q --seed --allow-existing --python "$python" "$folder"
export VIRTUAL_ENV=$folder
: >"$folder/pins.txt"
if [ "$age" = oldest ]; then
  # Of what we name, the oldest that has a wheel for this Python. The tests' tools stay new.
  uv pip compile -q pyproject.toml --extra={mujoco,box2d,video,export,demos,wandb,mlflow,joblib,slurm,optuna} \
    --resolution lowest-direct --only-binary :all: --no-binary={antlr4-python3-runtime,sqlalchemy} >"$folder/pins.txt"
fi
uv pip install -q --upgrade --compile-bytecode --constraints "$folder/pins.txt" --editable '.[dev]'
"$folder/bin/pytest" "${@:4}"
