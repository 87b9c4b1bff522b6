import csv
import shlex
from pathlib import Path

import gymnasium as gym
import oslex
import pytest

from sac_cli.config.schema import DEFAULTS, flatten
from sac_cli.hydra_app.folders import Folders
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.overrides import single_values, split
from sac_cli.hydra_app.project import Project, shipped
from sac_cli.reports.labels import repeat_command
from tests.helpers import ROOT, grid, quick_arguments, quick_train, sh, summary

PRESETS = {task: shipped().option("env", task) for task in shipped().folders.options("env")}
TASKS = [task for task, preset in PRESETS.items() if "env.id" not in preset]
PAPERS = ("Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid")


@pytest.mark.parametrize("task", TASKS)
def test_a_preset_holds_only_differences_and_serves_every_version(task):
    own = dict(PRESETS[task])
    for_others = flatten(own.pop("otherwise", {}))
    versions = [env for env in gym.registry if env.startswith(f"{task}-v")]
    assert versions
    for preset, typed in ((own, {}), (for_others, {"algo": "sac_v2"})):
        assert all(DEFAULTS[key] != value for key, value in preset.items())
        for env in versions:
            assert preset.items() <= compose({"env": env} | typed).settings().items()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", TASKS)
def test_a_preset_trains(task):
    brief = {"total_steps": 120, "updates_per_step": 1, "env.max_episode_steps": 30}
    summary = quick_train(task, algo=PRESETS[task].get("algo", "sac_v1"), **brief)
    assert (summary["status"], summary["updates"]) == ("finished", 20)


@pytest.mark.parametrize("task", sorted(PRESETS.keys() - TASKS))
def test_a_packages_preset_is_found_by_its_name_or_its_id_and_serves_no_namesake(task):
    env = PRESETS[task]["env.id"]
    assert compose({"env": task}) == compose({"env": env})
    assert compose({"env": env.partition(":")[2]}) == compose({"env": env})
    assert PRESETS[task].items() <= compose({"env": env}).settings().items()
    assert compose({"env": "mine:" + env.partition(":")[2]}).total_steps == 100_000
    assert compose({"env": "mine:" + env.partition(":")[2]}).fit


@pytest.mark.parametrize("name", ["env=parking", "env=parking-v0"])
def test_the_name_that_trained_a_packages_task_also_scores_and_resumes_it(name, monkeypatch):
    Path("highway_env.py").write_text(
        "import gymnasium as gym\ngym.register('parking-v0', gym.spec('Pendulum-v1').entry_point)"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    sh("sac-train", "-m", name, *quick_arguments(total_steps=10), "out=sweep")
    assert "highway_env:parking-v0" in sh("sac-eval", "checkpoint=sweep/0", name).stdout
    sh("sac-train", "resume=sweep/0", name, "total_steps=20")
    sh("sac-train", "resume=sweep", name, "total_steps=30")
    assert summary("sweep/0")["steps"] == 30


def test_an_id_that_is_registered_here_needs_no_presets_package(monkeypatch):
    monkeypatch.setitem(gym.registry, "parking-v0", gym.envs.registration.EnvSpec("parking-v0"))
    assert compose({"env": "parking-v0"}).env.id == "parking-v0"


@pytest.mark.parametrize("task", PAPERS)
def test_a_papers_algorithm_has_the_papers_settings_and_the_recipe_its_own(task):
    warmup = 10_000 if task in ("HalfCheetah", "Ant") else 1_000
    papers = {"total_steps": 1_000_000, "warmup_steps": warmup}
    for algo, settings in (("sac_v1", papers), ("sac_plus", {"total_steps": 1_000_000})):
        without_preset = compose({"env": "HumanoidStandup-v4", "algo": algo} | settings).settings()
        with_it = compose({"env": f"{task}-v4", "algo": algo}).settings()
        assert with_it == without_preset | {"env.id": f"{task}-v4", "fit": with_it["fit"]}


@pytest.mark.parametrize("algo", ["sac_v1", "sac_v2", "sac_plus"])
@pytest.mark.parametrize("task", TASKS)
def test_a_reports_command_repeats_a_run_whichever_algorithm_the_preset_names(task, algo):
    config = compose({"env": task, "algo": algo})
    typed = oslex.split(repeat_command(config, [0]))[1:]
    assert compose(single_values(split(typed))) == config


def test_a_preset_of_ones_own_keeps_its_task_with_another_algorithm():
    Path("conf/env").mkdir(parents=True)
    Path("conf/env/light.yaml").write_text(
        "# @package _global_\nenv: {id: Pendulum-v1, kwargs: {g: 2}}\nalgo: sac_plus\ngamma: 0.9\n"
        "otherwise: {networks: large, alpha: 0.1}"
    )
    project = Project(Folders([Path("conf").absolute()]))
    own, other = (compose({"env": "light"} | a, project) for a in ({}, {"algo": "sac_v1"}))
    assert (own.gamma, own.alpha.learned, own.env.kwargs) == (0.9, True, {"g": 2})
    assert (other.gamma, other.alpha.value, other.env.kwargs) == (0.99, 0.1, {"g": 2})
    assert other.networks.hidden == (512, 512, 512)


def test_a_task_whose_name_only_starts_alike_gets_no_preset():
    assert compose({"env": "HumanoidStandup-v5"}).total_steps == 100_000
    assert compose({"env": "BipedalWalkerHardcore-v3"}).total_steps == 100_000


@pytest.mark.parametrize("name", shipped().folders.options("experiment"))
def test_an_experiment_holds_every_run_that_is_reported_for_it(name):
    with (ROOT / "benchmarks/results/runs.csv").open() as file:
        reported = [row for row in csv.DictReader(file) if row["experiment"] == name]
    configs = grid({"experiment": name})
    assert configs
    assert reported or name == "goals"  # Its runs end at different steps, and have no figure.
    for row in reported:
        line = f"{row['settings']} env={row['env']} seed={row['seed']}".replace(
            "eval.seed=null", ""
        )
        assert compose(single_values(split(shlex.split(line)))) in configs


def test_typed_keys_replace_an_experiments_own_in_each_of_its_grids():
    configs = grid({"experiment": "reward_scale", "seed": "7"})
    assert [(c.alpha.value, c.reward_scale, c.seed) for c in configs] == [(1, 5, 7), (0.2, 1, 7)]
