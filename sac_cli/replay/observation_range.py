"""The range of the observations in training, by which an exported policy knows a strange one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent.weights import HIGH, IN_FLOAT32, LOW
from sac_cli.envs.adapter import Outcome
from sac_cli.jit.plan import bound
from sac_cli.state import Observation, State, Weights, float32_above, float32_below


class ObservationRange:
    """A running statistic of the first `size` entries, which are those that are no image."""

    def __init__(self, weights: Weights, size: int) -> None:
        self._low = np.array(weights.get(LOW, np.full(size, np.inf)), float)
        self._high = np.array(weights.get(HIGH, np.full(size, -np.inf)), float)
        self._in_float32 = np.array(weights.get(IN_FLOAT32, np.ones(size)), bool)
        self._covers_the_run = True  # False after resuming a save that had no range.
        self._seen = np.zeros(size)
        self._widen = bound(_widen, self._seen, self._low, self._high, self._in_float32)

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        for copy in range(len(observations)):
            self._seen[:] = observations[copy, : len(self._seen)]
            self._widen()

    def weights(self) -> Weights:
        if not self._covers_the_run or np.any(self._low > self._high):
            return {}
        return {
            LOW: float32_below(self._low),
            HIGH: float32_above(self._high),
            IN_FLOAT32: self._in_float32.astype(np.float32),
        }

    def state(self) -> State:
        if not self._covers_the_run:
            return {}
        return {"low": self._low.copy(), "high": self._high.copy(), "f32": self._in_float32.copy()}

    def load_state(self, state: State) -> None:
        self._covers_the_run = bool(state)
        if state:
            self._low[:], self._high[:] = state["low"], state["high"]
            self._in_float32[:] = state["f32"]


def _widen(
    seen: Observation, low: Observation, high: Observation, in_float32: NDArray[np.bool_]
) -> None:
    for j in range(len(seen)):
        low[j], high[j] = min(low[j], seen[j]), max(high[j], seen[j])
        in_float32[j] &= seen[j] == np.float32(seen[j])
