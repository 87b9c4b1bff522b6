"""The noise that the policy explores with."""

import math

import numpy as np

from sac_cli.random_blocks import RandomBlocks
from sac_cli.state import Array, State

_erf = np.vectorize(math.erf, otypes=[np.float32])


class Exploration:
    """Standard normal noise, optionally correlated over time (a first-order autoregression).

    The correlation changes only the order in which values come, not their distribution, so each
    action is still a sample of the policy. Pushing the same way for a while reaches states that
    independent jitter never does.
    """

    def __init__(self, seed: int, shape: tuple[int, int], correlation: float) -> None:
        self._draws = RandomBlocks(seed, "exploration", "normal", shape)
        self._shape, self._correlation = shape, correlation
        self.noise: Array = (
            self._draws.next()
        )  # For the coming step, so a step that fails spends none.

    def uniform(self) -> Array:
        """The noise through the normal distribution function: warm-up actions in [-1, 1]."""
        actions: Array = _erf(self.noise / math.sqrt(2))
        return actions

    def advance(self, new_episodes: list[int]) -> None:
        previous, self.noise = self.noise, self._draws.next()
        if rho := self._correlation:
            mixed = rho * previous + math.sqrt(1 - rho**2) * self.noise
            mixed[new_episodes] = self.noise[new_episodes]
            self.noise = mixed

    def state(self) -> State:
        return {"draws": self._draws.state(), "noise": self.noise}

    def load_state(self, state: State) -> None:
        self._draws.load_state(state["draws"])
        self.noise = state["noise"].reshape(self._shape)
