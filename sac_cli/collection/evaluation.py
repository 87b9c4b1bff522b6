"""Scoring a policy on whole episodes."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sac_cli.collection.actors import Actor
from sac_cli.collection.collector import Collector, Turn
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.episodes import Episode
from sac_cli.envs.vector import VectorEnv

# An environment with no time limit may never end an episode.
STEP_LIMIT = 10_000
CUT_OFF_NOTE = (
    f"The environment has no time limit, so evaluation cut episodes off at {STEP_LIMIT:,} steps. "
    "Set env.max_episode_steps to choose the limit."
)
ABSENT_INFO_NOTE = "env.log_info names {}, but no such entry came in `info`."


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


class Watcher:
    """Follows the episodes of an evaluation. Override what is of interest."""

    def began(self) -> None: ...

    def stepped(self, turn: Turn) -> None: ...

    def ended(self, seed: int) -> None: ...


@dataclass
class AtEachState(Watcher):
    call: Callable[[], object]

    def began(self) -> None:
        self.call()

    def stepped(self, turn: Turn) -> None:
        self.call()


def evaluate(
    env: VectorEnv,
    like: Adapter,
    actor_for: Callable[[int], Actor],
    seeds: Sequence[int],
    watchers: Sequence[Watcher] = (),
) -> Evaluation:
    """An episode for each seed, with that seed's actor, in one copy of the environment `like`."""
    collector = Collector(env, like.spaces.size, lambda _, number: seeds[number])
    limit = math.inf if like.has_time_limit else STEP_LIMIT
    episodes, cut_off = [], 0
    for seed in seeds:
        actor, length = actor_for(seed), 0
        collector.begin_episodes()
        for watcher in watchers:
            watcher.began()
        while not collector.ended and length < limit:
            turn = collector.step(actor)
            for watcher in watchers:
                watcher.stepped(turn)
            length += 1
        for watcher in watchers:
            watcher.ended(seed)
        cut_off += not collector.ended
        collector.ended = [0]
        episodes += env.call("current_episode", {0: ()})
    return Evaluation(episodes, cut_off)
