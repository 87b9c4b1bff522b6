"""The noise that the policy explores with."""

import math
from collections.abc import Sequence

import numpy as np

from sac_cli.random_blocks import RandomBlocks
from sac_cli.state import Array, State

_erf = np.vectorize(math.erf, otypes=[np.float32])


class Exploration:
    """Standard normal noise, optionally correlated over time (a first-order autoregression).

    The correlation changes only the order in which values come, not their distribution, so each
    action is still a sample of the policy. Pushing the same way for a while reaches states that
    independent jitter never does. With several correlations the noise is the sum of one such
    process for each, with equal variances, so it explores at all their time scales at once.
    """

    def __init__(self, seed: int, shape: tuple[int, int], correlations: Sequence[float]) -> None:
        self._shape = len(correlations), *shape
        self._draws = RandomBlocks(seed, "exploration", "normal", self._shape)
        self._is_correlated = any(correlations)
        rho = np.reshape(correlations, (-1, 1, 1))
        self._kept, self._fresh = rho.astype(np.float32), np.sqrt(1 - rho**2).astype(np.float32)
        self._take(self._draws.next())

    def _take(self, processes: Array) -> None:
        """`noise` is for the coming step, so a step that fails spends none."""
        self._processes, count = processes, len(processes)
        self.noise: Array = processes[0] if count == 1 else processes.sum(axis=0) / math.sqrt(count)

    def uniform(self) -> Array:
        """The noise through the normal distribution function: warm-up actions in [-1, 1]."""
        actions: Array = _erf(self.noise / math.sqrt(2))
        return actions

    def advance(self, new_episodes: list[int]) -> None:
        processes = draws = self._draws.next()
        if self._is_correlated:
            processes = self._kept * self._processes + self._fresh * draws
            processes[:, new_episodes] = draws[:, new_episodes]
        self._take(processes)

    def state(self) -> State:
        return {"draws": self._draws.state(), "noise": self._processes}

    def load_state(self, state: State) -> None:
        self._draws.load_state(state["draws"])
        self._take(state["noise"].reshape(self._shape))
