"""A run that cannot learn says why, and a healthy one says nothing."""

import gymnasium as gym
import numpy as np
import pytest

from tests.helpers import goal_task, habit, kind, quick_train, toy


class Miswired(gym.Wrapper):
    """Pendulum, with the observation, the action or the reward multiplied by something."""

    def __init__(self, seen=1, acted=1, paid=1):
        super().__init__(gym.make("Pendulum-v1"))
        self.seen, self.acted, self.paid = seen, acted, paid

    def reset(self, **arguments):
        observation, info = super().reset(**arguments)
        return self.seen * observation, info

    def step(self, action):
        observation, reward, *rest = super().step(self.acted * action)
        return self.seen * observation, self.paid * reward, *rest


class Lottery(gym.Env):
    """The action moves a dial that has nothing to do with the reward, which falls with time."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))
    steps = 0

    def reset(self, **arguments):
        return np.zeros(1), {}

    def step(self, action):
        self.steps += 1
        return action, float(50 < self.steps < 100) - 1, False, self.steps % 10 == 0, {}


def diagnoses(env, **settings):
    return quick_train(env, **settings)["diagnoses"]


@pytest.mark.parametrize("algo", ["sac_v1", "sac_plus"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("paid", "Every reward in 500 steps has been 0,"),
        ("seen", "The observation has not changed"),
        ("acted", "the actions seem to change nothing"),
    ],
)
def test_a_miswired_task(algo, fault, words):
    (finding,) = diagnoses(Miswired, algo=algo, **{"env.kwargs": {fault: 0}})
    assert words in finding


def test_observations_in_the_hundreds():
    (finding,) = diagnoses(habit("Units"), **{"env.kwargs.offset": 300})
    assert "about 3e+02" in finding


def test_critics_that_run_away():
    reckless = {"algo": "sac_v2", "gamma": 1, "tau": 1, "lr": 0.01, "total_steps": 4000}
    reckless |= {"networks.hidden": [64, 64], "eval.every": 0}
    assert "run away" in diagnoses("Pendulum-v1", **reckless)[0]


def test_a_policy_that_is_stuck_on_a_bound():
    saturated = {"env.kwargs.offset": 90, "alpha": 0, "lr": 0.1, "total_steps": 2500}
    assert "sat on their bounds" in " ".join(diagnoses(habit("Units"), **saturated))


def test_an_end_that_is_no_better_than_random_actions():
    (finding,) = diagnoses(Lottery, total_steps=2100, **{"eval.every": 0})
    assert "no better than" in finding


@pytest.mark.parametrize(
    "env",
    [
        "CartPole-v1",
        "Pendulum-v1",
        toy("Slider"),
        kind("Doors"),
        kind("Echo"),
        goal_task("OneFarGoal"),
    ],
)
def test_a_healthy_task_gets_none(env):
    assert diagnoses(env, total_steps=1000) == []
