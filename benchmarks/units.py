"""Whether `sac_plus` learns the same in other units: HalfCheetah, with small networks.

python benchmarks/units.py

Returns are converted back to the task's own units.
"""

import tempfile
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from scipy.stats import ttest_ind

from sac_cli import train

SEEDS, STEPS, EPISODE = range(5), 20_000, 1000


class Units(NamedTuple):
    observation_factor: float = 1
    observation_constant: float = 0
    reward_factor: float = 1
    reward_constant: float = 0


CASES = {
    "As they are": Units(),
    "Observations × 1,000, rewards × 0.001": Units(observation_factor=1e3, reward_factor=1e-3),
    "Observations × 0.001, rewards × 1,000": Units(observation_factor=1e-3, reward_factor=1e3),
    "Observations + 1,000": Units(observation_constant=1e3),
    "Rewards + 1,000": Units(reward_constant=1e3),
}
# The case that each part is there for, and the settings that take the part out.
ABLATIONS = {
    "Observations + 1,000": {"normalise.observations": False},
    "Rewards + 1,000": {"normalise.reward_offset": False},
}


def make(units: Units) -> gym.Env[Any, Any]:
    env = gym.wrappers.TransformObservation(
        gym.make("HalfCheetah-v5"),
        lambda seen: seen * units.observation_factor + units.observation_constant,
        gym.spaces.Box(-np.inf, np.inf, (17,), np.float64),
    )
    return gym.wrappers.TransformReward(
        env, lambda reward: reward * units.reward_factor + units.reward_constant
    )


def final_return(units: Units, seed: int, changes: dict[str, bool]) -> float:
    settings = {"algo": "sac_plus", "networks": "small", "total_steps": STEPS, "eval.every": 0}
    with tempfile.TemporaryDirectory() as out:
        summary = train(partial(make, units), seed=seed, out=out, **settings | changes)
    return (summary["final_return"] - EPISODE * units.reward_constant) / units.reward_factor


def main() -> None:
    plain: list[float] = []
    for name, changes in [*((name, {}) for name in CASES), *ABLATIONS.items()]:
        returns = [final_return(CASES[name], seed, changes) for seed in SEEDS]
        plain = plain or returns
        each = ", ".join(f"{value:.0f}" for value in returns)
        p = ttest_ind(returns, plain, equal_var=False).pvalue
        print(f"{name:40}{fmean(returns):6.0f} ({each})  Welch's p = {p:.2f}", *changes, flush=True)


if __name__ == "__main__":
    main()
