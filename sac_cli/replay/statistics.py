"""Running statistics that free observations and rewards of the environment's units."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from sac_cli.agent.layout import Layout
from sac_cli.agent.normalisation import exact_mean, gains
from sac_cli.agent.spec import NORMAL_RETURN
from sac_cli.agent.weights import BRIGHTEST, COUNT, LARGEST_RETURN, MASKED, MEAN, REMAINDER, SCALE
from sac_cli.envs.adapter import Outcome
from sac_cli.jit.plan import bound
from sac_cli.replay.usual_rewards import UsualRewards
from sac_cli.state import Array, Observation, State, Stateful, Weights

# Less variation than this, relative to the mean or absolute, is rounding and no signal.
_ROUNDING_32, _ROUNDING_64, _UNDERFLOW = 2.0**-23, 2.0**-40, 1e-30

# Once so many have been seen, a glitch counts as no more than so many deviations from the mean.
_ENOUGH_OBSERVATIONS, _FREAK_OBSERVATION = 100, 100

_LONGEST_RETURN = 10_000  # In steps, for a γ at or near 1.


class RunningStatistic(Stateful, Protocol):
    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        """One transition from each copy."""

    def weights(self) -> Weights:
        """What a checkpoint holds of it."""


class ObservationMoments:
    """Each entry's mean and variance over all observations so far, by Welford's method."""

    _first: Observation  # All so far, until there are enough to tell a glitch among them.

    def __init__(self, weights: Weights) -> None:
        """Its arrays never move, so kernels can be bound to them."""
        scale, size = weights[SCALE].astype(float), len(weights[SCALE])
        self.mean, self._squares, self._reach, self._seen = np.zeros((4, size))
        self.scale, self._count = np.zeros(size, np.float32), np.zeros(1, np.int64)
        self._in_float32 = np.zeros(
            size, bool
        )  # Whether float32 has held all of an entry's values.
        moments = self._count, self.mean, self._squares, self._in_float32, self._reach
        self._include, self._refresh = (
            bound(_include, self._seen, *moments),
            bound(_refresh, *moments, self.scale),
        )
        variance = np.divide(1, scale**2, out=np.zeros_like(scale), where=scale > 0)
        count, mean = max(int(weights[COUNT][0]), 0), exact_mean(weights)
        sums = {"count": count, "mean": mean, "squares": count * variance}
        self.load_state(sums | {"in_float32": scale == 0, "first": np.zeros((0, size))})

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        for copy in range(len(observations)):
            self._seen[:] = observations[copy, : len(self._seen)]  # Images and masks come after.
            self._include()
            if len(self._first) == self._count.item() - 1 < _ENOUGH_OBSERVATIONS:
                self._first = np.vstack([self._first, self._seen])
                if len(self._first) == _ENOUGH_OBSERVATIONS:
                    self._start_again_without_glitches()
        self._refresh()

    def _start_again_without_glitches(self) -> None:
        """The first observations had no deviation to be measured by, but now have their bulk."""
        low, high = np.quantile(self._first, [0.03, 0.97], axis=0)
        reach = np.where(high > low, _FREAK_OBSERVATION / 4 * (high - low), np.inf)
        first, self._first = self._first.clip(low - reach, high + reach), self._first[:0]
        self.mean[:], self._squares[:] = first.mean(axis=0), first.var(axis=0) * len(first)
        self._refresh()

    def weights(self) -> Weights:
        mean = self.mean.astype(np.float32)
        remainder, count = (self.mean - mean).astype(np.float32), self._count.astype(np.float32)
        return {MEAN: mean, REMAINDER: remainder, SCALE: self.scale.copy(), COUNT: count}

    def state(self) -> State:
        sums = {
            "count": self._count.item(),
            "mean": self.mean.copy(),
            "squares": self._squares.copy(),
        }
        return sums | {"in_float32": self._in_float32.copy(), "first": self._first}

    def load_state(self, state: State) -> None:
        self._count[0], self.mean[:], self._first = state["count"], state["mean"], state["first"]
        self._squares[:], self._in_float32[:] = state["squares"], state["in_float32"]
        self._refresh()


def _include(
    seen: Observation,
    count: Any,
    mean: Observation,
    squares: Observation,
    in_float32: Any,
    reach: Observation,
) -> None:
    count[0] = n = count[0] + 1
    for j in range(len(seen)):
        in_float32[j] &= seen[j] == np.float32(seen[j])
        deviation = seen[j] - mean[j]
        if n > _ENOUGH_OBSERVATIONS:
            deviation = max(min(deviation, reach[j]), -reach[j])
        mean[j] += deviation / n
        squares[j] += deviation * deviation * (1 - 1 / n)


def _refresh(
    count: Any,
    mean: Observation,
    squares: Observation,
    in_float32: Any,
    reach: Observation,
    scale: Array,
) -> None:
    """An entry that has never varied gets the scale 0: nothing has been learned about it."""
    for j in range(len(mean)):
        std = np.sqrt(squares[j] / max(count[0], 1))
        varies = std > (_ROUNDING_32 if in_float32[j] else _ROUNDING_64) * abs(mean[j]) + _UNDERFLOW
        scale[j], reach[j] = (
            varies / (std + _UNDERFLOW),
            _FREAK_OBSERVATION * std if varies else np.inf,
        )


class Brightest:
    """The largest value so far in each channel of each image, and the `gains` that follow."""

    def __init__(self, weights: Weights, layout: Layout) -> None:
        self._starts, self._stop = layout.channels, layout.spaces.observation.size
        self.gains = np.ones_like(weights[BRIGHTEST])  # It never moves.
        self.load_state({"values": weights[BRIGHTEST]})

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        seen = np.maximum.reduceat(observations[:, : self._stop].max(axis=0), self._starts)
        self.load_state({"values": np.maximum(self._values, seen).astype(np.float32)})

    def weights(self) -> Weights:
        return {BRIGHTEST: self._values}

    def state(self) -> State:
        return {"values": self._values}

    def load_state(self, state: State) -> None:
        self._values: Array = state["values"]
        self.gains[:] = gains(self._values)


class EverMasked:
    """Whether a choice was ever ruled out. The policy must then be given masks wherever it acts."""

    def __init__(self, weights: Weights, choices: int) -> None:
        self._masked, self._choices = bool(weights[MASKED][0]), choices

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        self._masked = self._masked or 0 in observations[:, -self._choices :].astype(bool).tobytes()

    def weights(self) -> Weights:
        return {MASKED: np.array([self._masked], np.float32)}

    def state(self) -> State:
        return {"masked": self._masked}

    def load_state(self, state: State) -> None:
        self._masked = state["masked"]


class LargestReturn:
    """The largest size so far of a discounted return, from any step on.

    It is the unit of the rewards that are learned, and changes none of their proportions. One huge
    loss raises it only a little, so that the others stay large enough to be resolved. A return
    runs on through a time-out, as Q does. Else Q would far exceed it in short episodes.
    """

    def __init__(self, weights: Weights, gamma: float, copies: int, reach: float) -> None:
        """No loss will be more than `reach` times this, since the critics can hold no more."""
        self._reach = reach
        self._usual = UsualRewards(copies)
        # After five horizons, less than a hundredth of a return is still to come.
        steps = round(5 / max(1 - gamma, 5 / _LONGEST_RETURN))
        self._discounts = gamma ** np.arange(steps)
        self._returns = np.zeros((copies, steps))  # From 0, 1, 2... steps ago until now.
        self._cell = np.zeros(1)  # A reward on the way in, and the largest return on the way out.
        self._extend = [bound(_extend, row, self._discounts, self._cell) for row in self._returns]
        self.value = float(weights[LARGEST_RETURN][0])

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        for copy, outcome in enumerate(outcomes):
            self._usual.add(copy, outcome)
            self._cell[0] = self._counted(outcome.reward)
            self._extend[copy]()
            self.value = max(self.value, self._cell.item())
            if outcome.terminated:
                self._returns[copy].fill(0)

    def _counted(self, reward: float) -> float:
        """The reward, or a smaller loss if it is far larger than is usual."""
        limit = max(self._usual.limit, abs(reward) / self._reach)
        return max(reward, -limit)

    def scaled(self, rewards: Array) -> Array:
        if not self.value:  # All have been 0. What is left of a sum less its offset is rounding.
            return np.zeros_like(rewards)
        return rewards * np.float32(NORMAL_RETURN / max(self.value, _UNDERFLOW))

    def weights(self) -> Weights:
        return {LARGEST_RETURN: np.array([self.value], np.float32)}

    def state(self) -> State:
        return {"value": self.value, "returns": self._returns.copy(), "usual": self._usual.state()}

    def load_state(self, state: State) -> None:
        self.value, self._returns[...] = state["value"], state["returns"]
        self._usual.load_state(state["usual"])


def _extend(returns: Observation, discounts: Observation, cell: Observation) -> None:
    reward, largest = cell[0], abs(cell[0])
    for age in range(len(returns) - 1, 0, -1):
        returns[age] = returns[age - 1] + reward * discounts[age]
        largest = max(largest, abs(returns[age]))
    returns[0], cell[0] = reward, largest
