"""Freeing rewards of a constant that is added to all of them, where that changes nothing.

It changes nothing unless the policy can end an episode sooner or later. So the offset holds while
no episode has terminated or all have been equally long, and is dropped for good after that.
"""

import statistics
from collections.abc import Sequence

import numpy as np

from sac_cli.agent.weights import LARGEST_RETURN, REWARD_OFFSET
from sac_cli.envs.adapter import Outcome
from sac_cli.replay.statistics import LargestReturn
from sac_cli.state import Array, Observation, State, Weights

_ENOUGH_REWARDS = 100  # Their median is the offset.


class CentredReturn:
    """`LargestReturn`, of the rewards less an offset."""

    def __init__(self, weights: Weights, gamma: float, copies: int, reach: float) -> None:
        self._offset, unknown = (
            float(weights[REWARD_OFFSET][0]),
            {LARGEST_RETURN: np.zeros(1, "f4")},
        )
        self._plain = LargestReturn(unknown if self._offset else weights, gamma, copies, reach)
        self._centred = LargestReturn(weights, gamma, copies, reach)
        self._first: list[float] | None = None if weights[LARGEST_RETURN][0] else []
        self._lengths: list[int] = []  # Up to two different ones.
        self._has_terminated = False

    def add(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        self._plain.add(observations, outcomes)
        if self._offset:
            self._centred.add(observations, [self._centre(outcome) for outcome in outcomes])
        elif self._first is not None:
            self._first += [outcome.reward for outcome in outcomes]
            if len(self._first) >= _ENOUGH_REWARDS:
                self._offset = float(np.float32(statistics.median_low(self._first)))
                for reward in self._first:
                    step = outcomes[0]._replace(reward=reward, terminated=False, truncated=False)
                    self._centred.add(observations, [self._centre(step)])
                self._first = None
        for outcome in outcomes:
            if outcome.episode:
                self._lengths = sorted({*self._lengths, outcome.episode.length})[:2]
                self._has_terminated |= outcome.terminated
        if self._has_terminated and len(self._lengths) > 1:
            self.drop_offset()

    def drop_offset(self) -> None:
        self._offset, self._first = 0.0, None

    def _centre(self, outcome: Outcome) -> Outcome:
        return outcome._replace(reward=float(np.float32(outcome.reward)) - self._offset)

    @property
    def offset(self) -> float:
        return self._offset

    def scaled(self, rewards: Array) -> Array:
        """Of rewards from which the offset has been taken."""
        return (self._centred if self._offset else self._plain).scaled(rewards)

    def weights(self) -> Weights:
        largest = (self._centred if self._offset else self._plain).weights()
        return largest | {REWARD_OFFSET: np.array([self._offset], np.float32)}

    def state(self) -> State:
        parts = {"plain": self._plain.state(), "centred": self._centred.state()}
        ends = {"lengths": self._lengths, "has_terminated": self._has_terminated}
        return parts | ends | {"offset": self._offset, "first": self._first}

    def load_state(self, state: State) -> None:
        self._plain.load_state(state["plain"])
        self._centred.load_state(state["centred"])
        self._lengths, self._has_terminated = state["lengths"], state["has_terminated"]
        self._offset, self._first = state["offset"], state["first"]
