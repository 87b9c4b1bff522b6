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
from sac_cli.state import Array, State
from sac_cli.training.draws import Draws


def rows_needed(config: Config) -> int:
    """A run shorter than its buffer reserves no more than it can fill."""
    copies = config.env.num
    return copies * min(config.buffer_size // copies, math.ceil(config.total_steps / copies))


def bytes_per_row(observation_size: int, action_size: int) -> int:
    return 4 * (observation_size + action_size + 3)


class Replay:
    def __init__(self, config: Config, observation_size: int, action_size: int) -> None:
        from sac_cli.training.gather import gather  # Loads Numba, which only a run should wait for.

        self._gather = gather
        self.copies = config.env.num
        self.capacity = rows_needed(config)
        self.count = 0  # Transitions ever added. Transition t is in row t modulo the ring's size.
        self._gamma = config.gamma
        self._batch = Batch.zeros(config.batch_size, observation_size, action_size)
        self._draws = Draws(config.seed, "replay", "uniform", (config.batch_size,))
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
        """Uniformly, with replacement. The next call overwrites the batch."""
        oldest, stored = self.oldest, (self._rows, self._final_of, self._finals)
        self._gather(
            self._draws.next(), oldest, self.count - oldest, self.copies, *stored, *self._batch
        )
        return self._batch

    def first_transitions(self) -> tuple[Array, Array]:
        """The observations and rewards of a buffer that has only begun to fill."""
        rows = self._rows[: min(self.count, self._size)]
        return rows[:, self._observation], rows[:, -2]

    def clear(self) -> None:
        self._release(np.flatnonzero(self._final_of))
        self.count = 0
        self._rows[-self.copies :] = 0

    def segment(self, start: int, stop: int) -> State:
        """Transitions `start` to `stop`, in whole turns. What they hold never changes later."""
        indices = np.arange(start, stop) % self._size
        finals, last_finals = np.split(self._final_of[indices], [-self.copies])
        following = self._rows[(indices[-self.copies :] + self.copies) % self._size]
        return {
            "rows": self._rows[indices],
            "cut": np.flatnonzero(finals),
            "finals": self._finals[finals[finals > 0]],
            "next": np.where(
                last_finals[:, None], self._finals[last_finals], following[:, self._observation]
            ),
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
        return self._draws.state()

    def load_state(self, state: State) -> None:
        self._draws.load_state(state)

    def _join(self, observations: Array) -> Array:
        """The new turn's rows. Where it does not go on from the last, put that one's end aside."""
        start = self.count % self._size
        rows = self._rows[start : start + self.copies]
        expected = rows[:, self._observation]
        if observations.tobytes() != expected.tobytes():
            before = (start - self.copies) % self._size
            for copy in np.flatnonzero((observations != expected).any(axis=1)).tolist():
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
