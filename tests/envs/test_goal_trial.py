"""Relabelling leaves the task as it is, or stays off and says why."""

from pathlib import Path

import gymnasium as gym
import pytest

from sac_cli import RunError, UsageError, train
from tests import goals
from tests.helpers import goal_task, quick_train

BRIEF = {"total_steps": 150, "eval.episodes": 0}


def test_goal_functions_that_change_their_instance_are_called_on_a_spare_one():
    moved = []

    class Watching(gym.Wrapper):
        def step(self, action):
            before = getattr(self, "goal", None) if self.unwrapped.time else None
            result = super().step(action)
            self.goal = result[0]["desired_goal"]
            moved.append(before is not None and (before != self.goal).any())
            return result

    assert quick_train(lambda: Watching(goals.Roaming()), **BRIEF)["her"]
    assert len(moved) >= 150 and not any(moved)


def test_they_are_not_called_at_all_on_the_only_machine():
    with pytest.raises(UsageError, match="changes the instance"):
        quick_train(goal_task("Roaming"), her=True, update_timing="episode")


def test_a_sparse_reward_that_is_wrong_on_batches_gets_single_goals():
    quick_train(goal_task("Sideways"), out="run", **BRIEF)
    assert "compute_reward" in Path("run/train.log").read_text().partition("in hindsight")[2]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("OwnGoal", "whatever its desired_goal is"),
        ("OwnPlace", "whatever its achieved_goal is"),
        ("repeated", "a sum over several steps"),
    ],
)
def test_a_reward_that_cannot_be_redone_for_another_goal_is_not_relabelled(name, cause):
    if name == "repeated" and not hasattr(gym.wrappers, "RepeatAction"):
        pytest.skip("This Gymnasium has no RepeatAction.")
    with pytest.raises(UsageError, match=cause):
        quick_train(goal_task(name), her=True)
    assert not quick_train(goal_task(name), out="run", **BRIEF)["her"]
    assert cause in Path("run/train.log").read_text()


def test_a_rest_of_the_reward_that_may_depend_on_the_goal_is_left_to_the_user():
    assert not quick_train(goal_task("Shaped"), out="run", **BRIEF)["her"]
    assert "give her=true" in Path("run/train.log").read_text()
    assert quick_train(goal_task("Shaped"), her=True, **BRIEF)["her"]


def test_a_small_rest_is_no_reason_to_stop():
    assert quick_train(goal_task("Centred"), **BRIEF)["her"]


def test_a_repeat_is_seen_within_a_wrapper_that_has_its_own_compute_reward():
    wrapped = {"env.wrappers": [goal_task("Tenfold")]} | BRIEF
    assert quick_train(goal_task("Dock"), **wrapped)["her"]
    assert not quick_train(goal_task("Dock"), **wrapped, **{"env.action_repeat": 2})["her"]


def test_a_fault_in_the_middle_of_a_batch_is_no_exact_resume():
    Path("flaky").touch()
    with pytest.raises(RunError, match="no answer"):
        quick_train(goal_task("Flaky"), out="run", **BRIEF)
    Path("flaky").unlink()
    result = train(resume="run", trust=True)
    assert result["exact"] is False and "relabelling" in result["exact_reason"]
