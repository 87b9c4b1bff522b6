"""Sampling: rows are drawn, and a list of transforms turns them into a batch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit.plan import bound
from sac_cli.learners.contract import Batch
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.state import State

Rows = NDArray[np.intp]
Ring = NDArray[np.int64]  # What a kernel must know of a buffer to draw from it. Its count is first.


class Sample(NamedTuple):
    """A batch in the making. Its memory is used again and again."""

    first: Rows  # The row of each transition's observation and action.
    last: Rows  # The row of the step that led to its next observation.
    batch: Batch

    @staticmethod
    def into(batch: Batch) -> "Sample":
        first, last = np.zeros((2, len(batch.reward)), np.intp)
        return Sample(first, last, batch)


# Made with a buffer and a sample. Each call reads the one and changes the other in place.
Transform = Callable[[], None]


class Sampler:
    """Uniformly, with replacement."""

    def __init__(
        self,
        buffer: ReplayBuffer,
        sample: Sample,
        transforms: Sequence[Transform],
        seed: int,
        use: str = "replay",
        history: int = 1,
    ) -> None:
        self._buffer, self._batch, self._transforms = buffer, sample.batch, transforms
        self._draws = RandomBlocks(seed, use, "uniform", sample.first.shape)
        self._drawn, self._ring = np.zeros(len(sample.first)), ring_of(buffer, history)
        self._choose = bound(_choose, self._drawn, self._ring, sample.first)

    def sample(self) -> Batch:
        """The next call overwrites the batch."""
        self._drawn[...], self._ring[0] = self._draws.next(), self._buffer.count
        self._choose()
        for transform in self._transforms:
            transform()
        return self._batch

    def state(self) -> State:
        return self._draws.state()

    def load_state(self, state: State) -> None:
        self._draws.load_state(state)


def ring_of(buffer: ReplayBuffer, history: int) -> Ring:
    """A row is not drawn once the first step of its `history` has been overwritten."""
    return np.array([buffer.count, buffer.capacity, (history - 1) * buffer.copies, buffer.size])


def row_at(place: float, ring: Ring) -> int:
    """From 0 for the oldest row that may be drawn, up to 1."""
    count, capacity, spoilt, size = ring[0], ring[1], ring[2], ring[3]
    stored = count if count <= capacity else capacity - spoilt
    return int((count - stored + int(place * stored)) % size)


def _choose(drawn: NDArray[np.float64], ring: Ring, rows: Rows) -> None:
    for i in range(len(rows)):
        rows[i] = row_at(drawn[i], ring)
