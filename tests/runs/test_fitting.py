"""With `env=` alone, a task that has no preset gets the recipe, fitted to it."""

import shlex
from pathlib import Path

import pytest

from sac_cli import UsageError, train
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.overrides import single_values, split
from sac_cli.reports.labels import repeat_command
from sac_cli.runs.fitting import fitted
from sac_cli.storage.directory import RunDirectory
from tests.helpers import assert_same_run, sh, spaces_of, toy

BRIEF = {"total_steps": 150, "eval.episodes": 1}


def chosen(observations=3, actions=1, has_goals=False, **typed):
    config = compose({"env": toy("Slider")} | typed)
    return fitted(config, spaces_of(observations, actions), has_goals)[0]


def test_only_a_task_without_a_preset_gets_the_recipe():
    assert compose({"env": toy("Slider")}).algo == compose({"env": "Taxi"}).algo == "sac_plus"
    for task in ("Pendulum", "HalfCheetah", "Hopper", "Walker2d", "Humanoid"):
        assert compose({"env": task}).algo == "sac_v1"


@pytest.mark.parametrize("typed", [{"algo": "sac_v1"}, {"algo": "sac_v2"}, {"fit": []}])
def test_the_papers_algorithms_choose_nothing(typed):
    assert chosen(**typed) == compose({"env": toy("Slider")} | typed)


def test_a_small_task_is_fitted_and_a_large_body_keeps_the_recipe():
    small, large = chosen(), chosen(17, 6)
    assert (small.networks.hidden, small.critic.hidden) == ((64, 64), None)
    assert len(small.n_step) > 1 and len(small.noise_correlation) > 1
    assert large == compose({"env": toy("Slider")})
    assert chosen(has_goals=True).gamma == 0.95 != chosen(has_goals=True, her=False).gamma


@pytest.mark.parametrize(
    "typed", [{}, {"gamma": 0.99}, {"networks": [128, 128]}, {"critic.hidden": [9]}, {"n_step": 1}]
)
def test_what_is_typed_wins_and_a_reports_command_repeats_it(typed):
    config = chosen(**typed)
    for key, value in typed.items():
        assert config.settings()[key.replace("networks", "networks.hidden")] == value
    again = single_values(split(shlex.split(repeat_command(config, [0]))[1:]))
    assert chosen(**again) == config


@pytest.mark.parametrize("typed", [{"alpha": 0.2}, {"reward_scale": 5}])
def test_a_setting_in_the_rewards_units_must_name_its_algorithm(typed):
    with pytest.raises(UsageError, match="Add algo=sac_v1"):
        compose({"env": toy("Slider")} | typed)
    assert compose({"env": toy("Slider"), "algo": "sac_plus"} | typed)


def test_the_run_says_and_records_what_it_chose_and_resumes_exactly():
    train(toy("Slider"), out="whole", warmup_steps=20, **BRIEF)
    train(toy("Slider"), out="parts", warmup_steps=20, **BRIEF | {"total_steps": 90})
    train(resume="parts", total_steps=150, trust=True)
    assert_same_run("whole", "parts")
    assert RunDirectory(Path("whole")).read_config().networks.hidden == (64, 64)
    assert "networks.hidden=[64,64]" in Path("whole/train.log").read_text()
    train(config="whole/config.yaml", out="again")
    assert_same_run("whole", "again")


def test_init_keeps_the_networks_and_the_discount():
    train(toy("Slider"), out="first", networks=[8], gamma=0.5, **BRIEF)
    train(init="first", trust=True, out="second", **BRIEF)
    config = RunDirectory(Path("second")).read_config()
    assert (config.networks.hidden, config.gamma) == ((8,), 0.5)


def test_a_sweep_is_labelled_by_what_was_typed():
    arguments = f"env={toy('Slider')}", "total_steps=20", "eval.episodes=1", "algo=sac_v2,sac_plus"
    ranking = sh("sac-train", "-m", *arguments).stdout.partition("final return")[2]
    assert "algo=sac_plus" in ranking and "n_step" not in ranking
