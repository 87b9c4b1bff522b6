"""Averaging what happened between two rows of metrics.csv."""

import math
import statistics
from dataclasses import asdict
from typing import Any

from sac_cli.collection.evaluation import info_means
from sac_cli.envs.episodes import Episode
from sac_cli.errors import DivergenceError
from sac_cli.learners.contract import Learner
from sac_cli.state import State


class MetricsWindow:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self.start_step, self._start_seconds, self._start_updates = 0, 0.0, 0
        self.episodes: list[Episode] = []

    def close(self, step: int, seconds: float) -> dict[str, Any]:
        """The row for this window, without figures that do not exist, and begin the next."""
        row: dict[str, Any] = {"step": step, "seconds": seconds, "episodes": len(self.episodes)}
        elapsed = max(seconds - self._start_seconds, 1e-9)
        row["steps_per_second"] = (step - self.start_step) / elapsed
        if self.episodes:
            row["episode_return"] = statistics.fmean(e.total_reward for e in self.episodes)
            row["episode_length"] = statistics.fmean(e.length for e in self.episodes)
            row |= info_means(self.episodes)
        if updates := self._learner.updates - self._start_updates:
            for name, total in self._learner.take_totals()._asdict().items():
                if not math.isfinite(total):
                    raise DivergenceError(f"{name} is {total}.")
                if name not in self._learner.absent_losses:
                    row[name] = total / updates
        self.start_step, self._start_seconds, self.episodes = step, seconds, []
        self._start_updates = self._learner.updates
        return row

    def state(self) -> State:
        return {
            "start": [self.start_step, self._start_seconds, self._start_updates],
            "episodes": [asdict(episode) for episode in self.episodes],
        }

    def load_state(self, state: State) -> None:
        self.start_step, self._start_seconds, self._start_updates = state["start"]
        self.episodes = [Episode(**episode) for episode in state["episodes"]]
