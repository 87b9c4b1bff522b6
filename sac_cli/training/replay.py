"""The replay buffer: a ring that holds each observation once.

A row is an observation with the action, reward and discount that followed it. The N copies of the
environment take turns, so a transition's next observation is N rows on. Where it is not, because
an episode was cut off and that row begins another, the true one is kept aside as a "final".
"""

import math
from collections.abc import Sequence

import numpy as np

from sac_cli.config import Config
from sac_cli.learners.contract import Batch
from sac_cli.state import Array, State, random_stream


def rows_needed(config: Config) -> int:
    """A run shorter than its buffer reserves no more than it can fill."""
    copies = config.env.num
    return copies * min(config.buffer_size // copies, math.ceil(config.total_steps / copies))


def bytes_per_row(observation_size: int, action_size: int) -> int:
    return 4 * (observation_size + action_size + 3)


class Replay:
    def __init__(self, config: Config, observation_size: int, action_size: int) -> None:
        self.copies = config.env.num
        self.capacity = rows_needed(config)
        self.count = 0  # Transitions ever added. Transition t is in row t modulo the ring's size.
        self._gamma, self._batch_size = config.gamma, config.batch_size
        self._random = random_stream(config.seed, "replay")
        self._observation, self._action = slice(observation_size), slice(observation_size, -2)
        # One turn longer, for the newest next observations. Pages are touched only as it fills.
        self._size = self.capacity + self.copies
        self._rows = np.zeros((self._size, observation_size + action_size + 2), np.float32)
        self._final_of = np.zeros(self._size, np.int32)  # An index into `_finals`; 0 for none.
        self._finals = np.zeros((1, observation_size), np.float32)
        self._free_finals: list[int] = []

    @property
    def oldest(self) -> int:
        return max(self.count - self.capacity, 0)

    def add(
        self,
        observations: Array,
        actions: Array,
        rewards: Sequence[float],
        terminated: Sequence[bool],
        next_observations: Array,
    ) -> None:
        """One transition from each copy."""
        rows = self._join(observations)
        rows[:, self._action] = actions
        for copy, reward in enumerate(rewards):
            rows[copy, -2] = reward
            rows[copy, -1] = 0 if terminated[copy] else self._gamma
        self._advance(next_observations)

    def sample(self) -> Batch:
        oldest = self.oldest
        offsets = self._random.random(self._batch_size) * (self.count - oldest)
        return self.transitions(offsets.astype(np.intp) + oldest % self._size)

    def transitions(self, indices: np.ndarray) -> Batch:
        rows = self._rows.take(indices, axis=0, mode="wrap")
        following = self._rows.take(indices + self.copies, axis=0, mode="wrap")
        next_observations = following[:, self._observation]
        finals = self._final_of.take(indices, mode="wrap")
        (cut,) = finals.nonzero()
        if len(cut):
            next_observations[cut] = self._finals[finals[cut]]
        observations, actions = rows[:, self._observation], rows[:, self._action]
        return Batch(observations, actions, rows[:, -2], rows[:, -1], next_observations)

    def segment(self, start: int, stop: int) -> State:
        """Transitions `start` to `stop`, in whole turns. What they hold never changes later."""
        indices = np.arange(start, stop) % self._size
        finals = self._final_of[indices[: -self.copies]]
        return {
            "rows": self._rows[indices],
            "cut": np.flatnonzero(finals),
            "finals": self._finals[finals[finals > 0]],
            "next": self.transitions(indices[-self.copies :]).next_observation,
        }

    def load_segment(self, start: int, segment: State) -> None:
        """Segments must come oldest first, and without gaps."""
        rows = segment["rows"]
        if start == self.count:
            self._join(rows[: self.copies, self._observation])
        indices = np.arange(start, start + len(rows)) % self._size
        self._release(indices)
        self._rows[indices] = rows
        for row, final in zip(indices[segment["cut"]], segment["finals"], strict=True):
            self._keep_final(row, final)
        self.count = start + len(rows) - self.copies
        self._advance(segment["next"])

    def state(self) -> State:
        """The transitions themselves are saved as segments."""
        return {"random": self._random.bit_generator.state}

    def load_state(self, state: State) -> None:
        self._random.bit_generator.state = state["random"]

    def _join(self, observations: Array) -> Array:
        """The new turn's rows. Where it does not go on from the last, put that one's end aside."""
        start = self.count % self._size
        rows = self._rows[start : start + self.copies]
        expected = rows[:, self._observation]
        if observations.tobytes() != expected.tobytes():
            before = (start - self.copies) % self._size
            for copy in np.flatnonzero((observations != expected).any(axis=1)):
                if self._rows[before + copy, -1]:  # After a termination it would never be used.
                    self._keep_final(before + copy, expected[copy])
            expected[:] = observations
        return rows

    def _advance(self, next_observations: Array) -> None:
        self.count += self.copies
        start = self.count % self._size
        if any(self._final_of[start : start + self.copies].tobytes()):
            self._release(np.arange(start, start + self.copies))
        self._rows[start : start + self.copies, self._observation] = next_observations

    def _keep_final(self, row: int, observation: Array) -> None:
        if not self._free_finals:
            size = len(self._finals)
            self._finals = np.pad(self._finals, ((0, size // 2 + 16), (0, 0)))
            self._free_finals = list(range(size, len(self._finals)))
        self._final_of[row] = index = self._free_finals.pop()
        self._finals[index] = observation

    def _release(self, rows: np.ndarray) -> None:
        finals = self._final_of[rows]
        self._free_finals += finals[finals > 0].tolist()
        self._final_of[rows] = 0
