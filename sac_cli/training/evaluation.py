"""Scoring a policy on whole episodes."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sac_cli.agent.policy import Policy
from sac_cli.envs.adapter import Adapter, Episode
from sac_cli.errors import DivergenceError
from sac_cli.state import all_finite, random_stream

# An environment with no time limit may never end an episode.
STEP_LIMIT = 10_000
CUT_OFF_NOTE = (
    f"The environment has no time limit, so evaluation cut episodes off at {STEP_LIMIT:,} steps. "
    "Set env.max_episode_steps to choose the limit."
)


@dataclass(frozen=True)
class Evaluation:
    episodes: list[Episode]
    cut_off: int  # How many of them were ended by STEP_LIMIT.

    @property
    def returns(self) -> list[float]:
        return [episode.total_reward for episode in self.episodes]

    def figures(self) -> dict[str, Any]:
        return {
            "return_mean": statistics.fmean(self.returns),
            "return_std": statistics.pstdev(self.returns),
            "return_min": min(self.returns),
            "return_max": max(self.returns),
            "length_mean": statistics.fmean(episode.length for episode in self.episodes),
            "episodes": len(self.episodes),
            "cut_off": self.cut_off,
            **info_means(self.episodes),
        }


def info_means(episodes: Sequence[Episode]) -> dict[str, float | None]:
    """The success rate, and the mean of each logged `info` entry over the episodes that have it."""
    successes = [episode.success for episode in episodes]
    known = any(success is not None for success in successes)
    means = {"success_rate": statistics.fmean(map(bool, successes)) if known else None}
    for name in dict.fromkeys(name for episode in episodes for name in episode.info):
        sums = [episode.info[name] for episode in episodes if name in episode.info]
        means[f"info/{name}"] = sum(sums) / len(sums)
    return means


def evaluate(
    env: Adapter,
    policy: Policy,
    seeds: Iterable[int],
    deterministic: bool = True,
    each_state: Callable[[], None] = lambda: None,
) -> Evaluation:
    """One episode for each seed. `each_state` is called after every reset and every step."""
    episodes, cut_off = [], 0
    for seed in seeds:
        rng = None if deterministic else random_stream(seed, "evaluation actions")
        observation = env.reset(seed)
        each_state()
        ended = False
        while not ended:
            with np.errstate(all="ignore"):  # The message below says it better.
                action = policy.act(observation, rng)
            if not all_finite(action):
                raise DivergenceError("The policy's action is not finite.")
            observation, _, terminated, truncated, _ = env.step(action)
            each_state()
            ended = terminated or truncated
            if not (ended or env.has_time_limit) and env.episode.length >= STEP_LIMIT:
                ended, cut_off = True, cut_off + 1
        episodes.append(env.episode)
    return Evaluation(episodes, cut_off)
