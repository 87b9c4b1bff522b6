"""Running statistics that free observations and rewards of the environment's units."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sac_cli.agent.normalisation import exact_mean
from sac_cli.agent.spec import NORMAL_RETURN
from sac_cli.agent.weights import COUNT, LARGEST_RETURN, MASKED, MEAN, REMAINDER, SCALE
from sac_cli.envs.adapter import Outcome
from sac_cli.state import Array, Observation, State, Stateful, Weights

# Less variation than this, relative to the mean or absolute, is rounding and no signal.
_ROUNDING_32, _ROUNDING_64, _UNDERFLOW = 2.0**-23, 2.0**-40, 1e-30

# Once so many have been seen, a glitch counts as no more than so many deviations from the mean.
_ENOUGH_OBSERVATIONS, _FREAK_OBSERVATION = 100, 100

_LONGEST_RETURN = 10_000  # In steps, for a γ at or near 1.

# A reward this far beyond the largest return is a freak, until three have come within the memory.
# A rare gain may be the whole point of the task, so it gets more trust than a rare loss.
_FREAK_LOSS, _FREAK_GAIN = -5, 100
_FREAKS_THAT_COUNT, _FREAK_MEMORY = 3, 20_000
_LARGEST_REWARD = 2.5 * NORMAL_RETURN  # Takes a backup from one end of the bins to the other.


class RunningStatistic(Stateful, Protocol):
    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        """One transition from each copy."""

    def weights(self) -> Weights:
        """What a checkpoint holds of it."""


class ObservationMoments:
    """Each entry's mean and variance over all observations so far, by Welford's method."""

    _first: Observation  # All so far, until there are enough to tell a glitch among them.
    _in_float32: np.ndarray  # Whether an entry has only had values that float32 holds.

    def __init__(self, weights: Weights) -> None:
        scale = weights[SCALE].astype(float)
        variance = np.divide(1, scale**2, out=np.zeros_like(scale), where=scale > 0)
        count, mean = max(int(weights[COUNT][0]), 0), exact_mean(weights)
        sums = {"count": count, "mean": mean, "squares": count * variance}
        self.load_state(sums | {"in_float32": scale == 0, "first": np.zeros((0, len(mean)))})

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        for observation in observations[:, : len(self.mean)]:  # Images and masks come after.
            self._in_float32 &= observation == observation.astype(np.float32)
            self._include(observation)
            if len(self._first) == self._count - 1 < _ENOUGH_OBSERVATIONS:
                self._first = np.vstack([self._first, observation])
                if self._count == _ENOUGH_OBSERVATIONS:
                    self._start_again_without_glitches()
        self._refresh()

    def _include(self, observation: Observation) -> None:
        self._count += 1
        deviation = observation - self.mean
        if self._count > _ENOUGH_OBSERVATIONS:
            deviation = np.maximum(np.minimum(deviation, self._reach), -self._reach)
        self.mean += deviation / self._count
        self._squares += deviation**2 * (1 - 1 / self._count)

    def _start_again_without_glitches(self) -> None:
        """The first observations had no deviation to be measured by, but now have their bulk."""
        low, high = np.quantile(self._first, [0.03, 0.97], axis=0)
        reach = np.where(high > low, _FREAK_OBSERVATION / 4 * (high - low), np.inf)
        first, self._first = self._first.clip(low - reach, high + reach), self._first[:0]
        self.mean, self._squares = first.mean(axis=0), first.var(axis=0) * len(first)
        self._refresh()

    def _refresh(self) -> None:
        """An entry that has never varied gets the scale 0: nothing has been learned about it."""
        std = np.sqrt(self._squares / max(self._count, 1))
        rounding = np.where(self._in_float32, _ROUNDING_32, _ROUNDING_64)
        varies = std > rounding * abs(self.mean) + _UNDERFLOW
        self.scale = (varies / (std + _UNDERFLOW)).astype(np.float32)
        self._reach = np.where(varies, _FREAK_OBSERVATION * std, np.inf)

    def weights(self) -> Weights:
        mean = self.mean.astype(np.float32)
        remainder, count = (
            (self.mean - mean).astype(np.float32),
            np.array([self._count], np.float32),
        )
        return {MEAN: mean, REMAINDER: remainder, SCALE: self.scale, COUNT: count}

    def state(self) -> State:
        sums = {"count": self._count, "mean": self.mean.copy(), "squares": self._squares.copy()}
        return sums | {"in_float32": self._in_float32.copy(), "first": self._first}

    def load_state(self, state: State) -> None:
        self._count, self.mean = state["count"], state["mean"].copy()
        self._squares, self._in_float32 = state["squares"].copy(), state["in_float32"].copy()
        self._first = state["first"]
        self._refresh()


class EverMasked:
    """Whether a choice was ever ruled out. The policy must then be given masks wherever it acts."""

    def __init__(self, weights: Weights, choices: int) -> None:
        self._masked, self._choices = bool(weights[MASKED][0]), choices

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        self._masked = self._masked or not observations[:, -self._choices :].all()

    def weights(self) -> Weights:
        return {MASKED: np.array([self._masked], np.float32)}

    def state(self) -> State:
        return {"masked": self._masked}

    def load_state(self, state: State) -> None:
        self._masked = state["masked"]


class LargestReturn:
    """The largest size so far of a discounted return, from any step on.

    A return runs on through a time-out, as Q does. Else Q would far exceed it in short episodes.
    """

    def __init__(self, weights: Weights, gamma: float, copies: int) -> None:
        # After five horizons, less than a hundredth of a return is still to come.
        steps = round(5 / max(1 - gamma, 5 / _LONGEST_RETURN))
        self._discounts = gamma ** np.arange(steps)
        self._returns = np.zeros((copies, steps))  # From 0, 1, 2... steps ago until now.
        self.value = float(weights[LARGEST_RETURN][0])
        self._outliers: list[list[float]] = []  # Each recent one, and for how long it is kept.

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        for returns, outcome in zip(self._returns, outcomes, strict=False):
            reward = self._without_freaks(outcome.reward)
            returns[1:] = returns[:-1] + reward * self._discounts[1:]
            returns[0] = reward
            self.value = max(self.value, float(abs(returns).max()))
            if outcome.terminated:
                returns.fill(0)

    def _without_freaks(self, reward: float) -> float:
        """One glitch of the simulator must not make all other rewards small for good."""
        if self._outliers:
            self._outliers = [
                [r, left - 1] for r, left in self._outliers if left and self._is_far(r)
            ]
        if self._is_far(reward):
            self._outliers.append([reward, _FREAK_MEMORY])
            if len(self._outliers) >= _FREAKS_THAT_COUNT:
                self.value = min(abs(outlier) for outlier, _ in self._outliers)
        return 0.0 if self._is_far(reward) else reward

    def _is_far(self, reward: float) -> bool:
        return not _FREAK_LOSS * self.value <= reward <= _FREAK_GAIN * self.value

    def scaled(self, rewards: Array) -> Array:
        unit = max(self.value, _UNDERFLOW) / NORMAL_RETURN
        limit = min(_LARGEST_REWARD * unit, 1e38)
        return np.minimum(np.maximum(rewards, -limit), limit) * np.float32(1 / unit)

    def weights(self) -> Weights:
        return {LARGEST_RETURN: np.array([self.value], np.float32)}

    def state(self) -> State:
        return {"value": self.value, "returns": self._returns.copy(), "outliers": self._outliers}

    def load_state(self, state: State) -> None:
        self.value, self._returns[...] = state["value"], state["returns"]
        self._outliers = state["outliers"]
