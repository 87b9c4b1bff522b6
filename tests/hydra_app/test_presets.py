import csv
import shlex

import gymnasium as gym
import pytest

from sac_cli.config.schema import DEFAULTS
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.overrides import single_values, split
from sac_cli.hydra_app.project import shipped
from tests.helpers import ROOT, grid, quick_train

PRESETS = {task: shipped().option("env", task) for task in shipped().folders.options("env")}
TASKS = [task for task, preset in PRESETS.items() if "env.id" not in preset]
PAPERS = ("Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid")


@pytest.mark.parametrize("task", TASKS)
def test_a_preset_holds_only_differences_and_serves_every_version(task):
    preset, base = shipped().option("env", task), DEFAULTS
    assert all(base[key] != value for key, value in preset.items())
    versions = [env for env in gym.registry if env.startswith(f"{task}-v")]
    assert versions
    for env in versions:
        settings = compose({"env": env}).settings()
        assert {key: settings[key] for key in preset} == preset


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", TASKS)
def test_a_preset_trains(task):
    summary = quick_train(
        task, total_steps=120, updates_per_step=1, **{"env.max_episode_steps": 30}
    )
    assert (summary["status"], summary["updates"]) == ("finished", 20)


@pytest.mark.parametrize("task", sorted(PRESETS.keys() - TASKS))
def test_a_packages_preset_is_found_by_its_name_or_its_id_and_serves_no_namesake(task):
    env = PRESETS[task]["env.id"]
    assert compose({"env": task}) == compose({"env": env})
    assert PRESETS[task].items() <= compose({"env": env}).settings().items()
    assert compose({"env": "mine:" + env.partition(":")[2]}).algo == "sac_v1"


@pytest.mark.parametrize("task", PAPERS)
def test_the_papers_tasks_keep_the_papers_settings(task):
    warmup = 10_000 if task in ("HalfCheetah", "Ant") else 1_000
    papers = {"total_steps": 1_000_000, "warmup_steps": warmup}
    assert DEFAULTS | shipped().option("env", task) == DEFAULTS | papers


def test_a_task_whose_name_only_starts_alike_gets_no_preset():
    assert compose({"env": "HumanoidStandup-v5"}).total_steps == 100_000
    assert compose({"env": "BipedalWalkerHardcore-v3"}).total_steps == 100_000


@pytest.mark.parametrize("name", shipped().folders.options("experiment"))
def test_an_experiment_holds_every_run_that_is_reported_for_it(name):
    with (ROOT / "benchmarks/results/runs.csv").open() as file:
        reported = [row for row in csv.DictReader(file) if row["experiment"] == name]
    configs = grid({"experiment": name})
    assert configs
    for row in reported:
        line = f"{row['settings']} env={row['env']} seed={row['seed']}".replace(
            "eval.seed=null", ""
        )
        assert compose(single_values(split(shlex.split(line)))) in configs


def test_typed_keys_replace_an_experiments_own_in_each_of_its_grids():
    configs = grid({"experiment": "reward_scale", "seed": "7"})
    assert [(c.alpha.value, c.reward_scale, c.seed) for c in configs] == [(1, 5, 7), (0.2, 1, 7)]
