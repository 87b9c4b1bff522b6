"""Other people's tasks, made by functions so that no preset applies, and controllers for some."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np

Env = gym.Env[Any, Any]


def registered(name: str, limit: int | None = None, **arguments: Any) -> Env:
    return gym.make(name, max_episode_steps=limit, disable_env_checker=True, **arguments)


def dm_control(name: str) -> Env:
    """With two simulator steps to an action, as the published figures have."""
    from sac_cli.envs.repeat import RepeatAction

    return RepeatAction(gym.make(f"shimmy:dm_control/{name}-v0"), 2)


def minigrid(name: str) -> Env:
    """The agent's view, without the mission's text."""
    return import_module("minigrid.wrappers").ImgObsWrapper(gym.make(name))


def bsuite_catch() -> Env:
    from bsuite.environments.catch import Catch

    class Catching(gym.Env[Any, Any]):
        observation_space, action_space = gym.spaces.Box(0, 1, (10, 5)), gym.spaces.Discrete(3)

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            self.game = Catch(seed=seed and seed % 2**32)
            return self.game.reset().observation, {}

        def step(self, action: Any) -> Any:
            result = self.game.step(int(action))
            return result.observation, result.reward, result.last(), False, {}

    return Catching()


def reactor() -> Env:
    """pc-gym's stirred reactor in its own units: the coolant's temperature is in kelvin."""
    from pcgym import make_env

    settings = {
        "model": "cstr",
        "N": 60,
        "tsim": 25,
        "SP": {"Ca": [0.85] * 20 + [0.9] * 20 + [0.87] * 20},
        "x0": np.array([0.8, 330, 0.85]),
        "o_space": {"low": np.float32([0.7, 300, 0.8]), "high": np.float32([1, 350, 0.9])},
        "a_space": {"low": np.float32([295]), "high": np.float32([302])},
        "r_scale": {"Ca": 1e3},
        "normalise_a": False,
        "normalise_o": False,
    }
    return make_env(settings)


class ReactorPI:
    def __init__(self) -> None:
        self.coolant, self.error = 298.5, 0.0

    def __call__(self, seen: Any) -> Any:
        error = seen[0] - seen[2]
        self.coolant = np.clip(self.coolant + 60 * (error - self.error) + 30 * error, 295, 302)
        self.error = error
        return [self.coolant]


def motor() -> Env:
    """gym-electric-motor's current control of a DC motor at 10 kHz."""
    import_module("gym_electric_motor")
    return gym.make("Cont-CC-PermExDc-v0", max_episode_steps=500, visualization=())


def motor_control(seen: Any) -> Any:
    (speed, _, current, *_), (wanted,) = seen
    return [1.1 * speed + 0.06 * wanted + 0.6 * (wanted - current)]


@cache
def value_iteration(env: Any) -> Callable[[int], int]:
    """The best stationary controller of a toy-text task, from its table of transitions."""
    table = env.unwrapped.P
    values = np.zeros(len(table))

    def worth(state: int) -> list[float]:
        return [
            sum(p * (reward + 0.995 * values[to] * (not ends)) for p, to, reward, ends in outcomes)
            for _, outcomes in sorted(table[state].items())
        ]

    for _ in range(500):
        values = np.array([max(worth(state)) for state in range(len(table))])
    return lambda state: int(np.argmax(worth(state)))


def basic_strategy(seen: Any) -> int:
    """For Blackjack without doubling or splitting. 1 is to take a card."""
    total, dealer, has_ace = seen
    if has_ace:
        return int(total <= 17 or (total == 18 and dealer in (1, 9, 10)))
    return int(total < (12 if dealer in (4, 5, 6) else 13 if dealer in (2, 3) else 17))
