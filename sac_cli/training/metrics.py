"""Averaging what happened between two rows of metrics.csv."""

import statistics
from dataclasses import asdict
from operator import add
from typing import Any

from sac_cli.config import Config
from sac_cli.envs.adapter import Episode
from sac_cli.learners.contract import Statistics
from sac_cli.state import State
from sac_cli.training.evaluation import info_means


class Window:
    def __init__(self, config: Config) -> None:
        self._absent = [] if config.has_value_network else ["value_loss"]
        self._absent += [] if config.alpha.learned else ["alpha_loss"]
        self._open(0, 0.0)

    def _open(self, step: int, seconds: float) -> None:
        self.start_step, self._start_seconds = step, seconds
        self.episodes: list[Episode] = []
        self._sums = [0.0] * len(Statistics._fields)
        self._updates = 0

    def add_update(self, update: Statistics) -> None:
        self._sums = list(map(add, self._sums, update))
        self._updates += 1

    def close(self, step: int, seconds: float) -> dict[str, Any]:
        """The row for this window, without figures that do not exist, and begin the next."""
        row: dict[str, Any] = {"step": step, "seconds": seconds, "episodes": len(self.episodes)}
        row["steps_per_second"] = (step - self.start_step) / max(
            seconds - self._start_seconds, 1e-9
        )
        if self.episodes:
            row["episode_return"] = statistics.fmean(e.total_reward for e in self.episodes)
            row["episode_length"] = statistics.fmean(e.length for e in self.episodes)
            row |= info_means(self.episodes)
        if self._updates:
            sums = zip(Statistics._fields, self._sums, strict=True)
            row |= {name: total / self._updates for name, total in sums if name not in self._absent}
        self._open(step, seconds)
        return row

    def state(self) -> State:
        return {
            "start": [self.start_step, self._start_seconds],
            "episodes": [asdict(episode) for episode in self.episodes],
            "sums": self._sums,
            "updates": self._updates,
        }

    def load_state(self, state: State) -> None:
        self._open(*state["start"])
        self.episodes = [Episode(**episode) for episode in state["episodes"]]
        self._sums, self._updates = state["sums"], state["updates"]
