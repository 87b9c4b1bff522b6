import csv
import json
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import oslex

from sac_cli import train
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import initial_weights
from sac_cli.config import ObservationConfig
from sac_cli.envs.describe import describe
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.overrides import as_text
from sac_cli.hydra_app.project import shipped
from sac_cli.learners.backends import make_learner
from sac_cli.learners.contract import Batch, Optimisation
from sac_cli.storage.checkpoint import read_checkpoint
from sac_cli.sweeps.sweep import Sweep

ROOT = Path(__file__).parent.parent
BIN = Path(sysconfig.get_path("scripts"))

QUICK = {
    "algo": "sac_v1",
    "networks.hidden": [16, 16],
    "batch_size": 16,
    "warmup_steps": 100,
    "total_steps": 500,
    "log.every": 100,
    "eval.every": 200,
    "eval.episodes": 1,
}


def toy(name):
    """The id of an environment in toys.py."""
    return f"{ROOT / 'tests' / 'toys.py'}:{name}"


def habit(name):
    return f"{ROOT / 'tests' / 'habits.py'}:{name}"


def kind(name):
    return f"{ROOT / 'tests' / 'kinds.py'}:{name}"


def goal_task(name):
    return f"{ROOT / 'tests' / 'goals.py'}:{name}"


def quick_train(env="Pendulum-v1", **settings):
    return train(env, **QUICK | settings)


def grid(texts):
    return Sweep(texts, shipped(), watch=None).configs()


def quick_arguments(**settings):
    return [f"{key}={as_text(key, value)}" for key, value in (QUICK | settings).items()]


def start(program, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    path = sys.executable if program == "python" else BIN / program
    return subprocess.Popen([path, *map(str, arguments)], **pipes | options)


def sh(program, *arguments, status=0, timeout=300, **options):
    """Run an installed command, and insist on its exit status."""
    process = start(program, *arguments, **options)
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == status, stdout + stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def paste(line, *more):
    """Run a command that was printed for this platform's shell."""
    return sh(*oslex.split(line), *more)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def rows(path, without=("seconds", "steps_per_second")):
    if not Path(path).exists():
        return []
    with Path(path).open(newline="") as file:
        return [{k: v for k, v in row.items() if k not in without} for row in csv.DictReader(file)]


def summary(directory):
    return json.loads(Path(directory, "summary.json").read_text())


def weights_of(directory, which="last"):
    return read_checkpoint(Path(directory, "checkpoints", f"{which}.safetensors")).weights


def same_weights(first, second):
    return first.keys() == second.keys() and all(
        first[name].tobytes() == second[name].tobytes() for name in first
    )


def assert_same_run(first, second):
    for which in ("last", "best"):
        assert same_weights(weights_of(first, which), weights_of(second, which))
    for table in ("metrics.csv", "eval.csv"):
        assert rows(Path(first, table)) == rows(Path(second, table))
    for key in ("status", "steps", "updates", "final_return", "best_return"):
        assert summary(first)[key] == summary(second)[key]


def spaces_of(observation, action, **seen):
    """Each is a space, or the size of a Box."""
    if isinstance(observation, int):
        observation = gym.spaces.Box(-np.inf, np.inf, (observation,))
    if isinstance(action, int):
        action = gym.spaces.Box(-1, 1, (action,))
    env = SimpleNamespace(observation_space=observation, action_space=action)
    return describe(env, ObservationConfig(**seen))


def learner_for(backend, observation_size, action_size, change=None, **settings):
    """A learner with fresh weights, which `change` may edit first."""
    config = compose(settings)
    spec = AgentSpec.of(config, spaces_of(observation_size, action_size))
    weights = initial_weights(spec, config.seed)
    if change:
        change(weights)
    return make_learner(backend, spec, Optimisation.of(config), weights)


def random_inputs(rng, learner, observation_size):
    _, size, action_size = learner.noise_shape
    batch = Batch(
        rng.standard_normal((size, observation_size), np.float32),
        rng.uniform(-1, 1, (size, action_size)).astype(np.float32),
        rng.standard_normal(size, np.float32),
        rng.choice(np.float32([0, 0.9, 0.9]), size),
        rng.standard_normal((size, observation_size), np.float32),
    )
    return batch, rng.standard_normal(learner.noise_shape, np.float32)
