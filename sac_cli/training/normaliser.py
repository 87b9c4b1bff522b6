"""Running statistics that free observations and rewards of the environment's units.

The replay buffer keeps raw values, and each batch is converted with the statistics of the moment.
"""

from collections.abc import Sequence

import numpy as np

from sac_cli.agent.normalisation import (
    COUNT,
    LARGEST_RETURN,
    MEAN,
    NORMAL_RETURN,
    SCALE,
    standardise,
)
from sac_cli.config import Config
from sac_cli.learners.contract import Batch
from sac_cli.state import Array, State, Weights

# Less variation than this, relative to the mean or absolute, is float32's rounding and no signal.
_ROUNDING, _UNDERFLOW = 1e-6, 1e-30

_LONGEST_RETURN = 10_000  # In steps, for a γ at or near 1.


class ObservationMoments:
    """Each entry's mean and variance over all observations so far, by Welford's method."""

    def __init__(self, weights: Weights) -> None:
        scale = weights[SCALE].astype(float)
        variance = np.divide(1, scale**2, out=np.zeros_like(scale), where=scale > 0)
        count, mean = max(int(weights[COUNT][0]), 0), weights[MEAN].astype(float)
        self.load_state({"count": count, "mean": mean, "squares": count * variance})

    def add(self, observations: Array) -> None:
        for observation in observations:
            self._count += 1
            deviation = observation - self._mean
            self._mean += deviation / self._count
            self._squares += deviation * (observation - self._mean)
        self._refresh()

    def _refresh(self) -> None:
        """An entry that has never varied gets the scale 0: nothing has been learned about it."""
        std = np.sqrt(self._squares / max(self._count, 1))
        varies = std > _ROUNDING * abs(self._mean) + _UNDERFLOW
        self.mean = self._mean.astype(np.float32)
        self.scale = (varies / (std + _UNDERFLOW)).astype(np.float32)

    def weights(self) -> Weights:
        return {MEAN: self.mean, SCALE: self.scale, COUNT: np.array([self._count], np.float32)}

    def state(self) -> State:
        return {"count": self._count, "mean": self._mean.copy(), "squares": self._squares.copy()}

    def load_state(self, state: State) -> None:
        self._count = state["count"]
        self._mean, self._squares = state["mean"].copy(), state["squares"].copy()
        self._refresh()


class LargestReturn:
    """The largest size so far of a discounted return, from any step on.

    A return runs on through a time-out, as Q does. Else Q would far exceed it in short episodes.
    """

    def __init__(self, config: Config, weights: Weights) -> None:
        # After five horizons, less than a hundredth of a return is still to come.
        steps = round(5 / max(1 - config.gamma, 5 / _LONGEST_RETURN))
        self._discounts = config.gamma ** np.arange(steps)
        self._returns = np.zeros((config.env.num, steps))  # From 0, 1, 2... steps ago until now.
        self.value = float(weights[LARGEST_RETURN][0])

    def add(self, rewards: Sequence[float], terminated: Sequence[bool]) -> None:
        for returns, reward, ended in zip(self._returns, rewards, terminated, strict=True):
            returns[1:] = returns[:-1] + reward * self._discounts[1:]
            returns[0] = reward
            self.value = max(self.value, float(abs(returns).max()))
            if ended:
                returns.fill(0)

    def weights(self) -> Weights:
        return {LARGEST_RETURN: np.array([self.value], np.float32)}

    def state(self) -> State:
        return {"value": self.value, "returns": self._returns.copy()}

    def load_state(self, state: State) -> None:
        self.value, self._returns[...] = state["value"], state["returns"]


class Normaliser:
    """Stands between the environment and the learner. What is turned off passes unchanged."""

    def __init__(self, config: Config, weights: Weights) -> None:
        self._moments = ObservationMoments(weights) if config.normalise.observations else None
        self._largest = LargestReturn(config, weights) if config.normalise.rewards else None
        parts = {"observation_moments": self._moments, "largest_return": self._largest}
        self.parts = {name: part for name, part in parts.items() if part}

    def add(
        self, observations: Array, rewards: Sequence[float], terminated: Sequence[bool]
    ) -> None:
        """One transition from each copy."""
        if self._moments:
            self._moments.add(observations)
        if self._largest:
            self._largest.add(rewards, terminated)

    def observations(self, raw: Array) -> Array:
        return standardise(raw, self._moments.mean, self._moments.scale) if self._moments else raw

    def batch(self, raw: Batch) -> Batch:
        if not self.parts:
            return raw
        observation, action, reward, discount, following = raw
        if self._largest:
            reward = reward * (NORMAL_RETURN / max(self._largest.value, _UNDERFLOW))
        observation, following = self.observations(observation), self.observations(following)
        return Batch(observation, action, reward, discount, following)

    def weights(self) -> Weights:
        return {k: v for part in self.parts.values() for k, v in part.weights().items()}
