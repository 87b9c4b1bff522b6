#!/usr/bin/env bash
# Installs from a git URL, and from the wheel with each extra alone, and gives each its job.
# It needs uv, a C compiler and, to film MuJoCo, EGL: testbeds/packaging.sh FOLDER [PYTHON]
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..") python=${2:-python3}
mkdir -p "$1" && cd "$(mktemp -d -p "$(realpath "$1")")"
folder=$PWD path=$PATH
uv build -q --sdist --wheel --out-dir . "$repository"
quick=(networks=[16,16] batch_size=16 warmup_steps=100 total_steps=300 eval.episodes=1)

# A new environment with that requirement and nothing else, and an empty working directory.
only() {
  echo "== $1"
  mkdir -p "$folder/$1/work" && cd "$folder/$1/work"
  uv venv -q --python "$python" ../venv
  uv pip install -q --python ../venv "${2:-$(echo "$folder"/*.whl)[$1]}"
  PATH=$folder/$1/venv/bin:$path
}
train() { sac-train "${quick[@]}" out=run "$@" >>log; }
finished() { [ "$(grep -rl '"finished"' run --include=summary.json | wc -l)" = "$1" ]; }

main_job() {
  sac-train env=Pendulum-v1 out=run >log
  sac-eval checkpoint=run json=true | python -c 'import json; assert json.loads(input())["return_mean"] > -250'
  sac-report runs=run >>log
  sac-export checkpoint=run out=policy.c >>log
  cc -std=c99 -c policy.c
  sac-train "${quick[@]}" backend=torch >>log
}
only git "git+file://$repository"
main_job
only sdist "$(echo "$folder"/*.tar.gz)"
main_job
only wheel "$(echo "$folder"/*.whl)"
main_job

only mujoco
train env=Hopper-v5
sac-eval checkpoint=run episodes=1 >>log

only box2d
train env=LunarLander
sac-train "${quick[@]}" env=BipedalWalker >>log

only video
train
for film in agent.mp4 agent.gif; do
  sac-eval checkpoint=run episodes=1 video=$film >>log
  [ -s $film ]
done

only export
train
sac-export checkpoint=run out=policy.onnx >>log
[ -s policy.onnx ]

only demos
echo 'def rest(observation): return 0.0' >controller.py
sac-eval env=Pendulum-v1 controller=controller.py:rest episodes=2 record=recorded >>log
train demos=recorded

only wandb
WANDB_MODE=offline train track=wandb
grep -rq episode_return run --include='*.wandb'

only mlflow
export MLFLOW_TRACKING_URI=sqlite:///$PWD/mlflow.db
train track=mlflow
python -c 'import mlflow; assert mlflow.search_runs(experiment_names=["sac-cli"]).status[0] == "FINISHED"'

only joblib
train -m seed=0,1 hydra/launcher=joblib
finished 2

# Without a cluster. slurm.sh has one.
only slurm
train -m seed=0,1 hydra/launcher=submitit_local
finished 2

only optuna
train -m search=sac hydra.sweeper.n_trials=2 leaders=0
finished 2
echo "Each has done its job."
