"""Sampling: rows are drawn, and a list of transforms turns them into a batch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit import compiled_for
from sac_cli.learners.contract import Batch
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.state import State

Rows = NDArray[np.intp]


class Sample(NamedTuple):
    """A batch in the making. Its memory is used again and again."""

    first: Rows  # The row of each transition's observation and action.
    last: Rows  # The row of the step that led to its next observation.
    batch: Batch

    @staticmethod
    def empty(size: int, buffer: ReplayBuffer) -> "Sample":
        batch = Batch.zeros(size, len(buffer.origin), buffer.action.shape[1])
        return Sample(np.zeros(size, np.intp), np.zeros(size, np.intp), batch)


# Reads the buffer that it was made with, and changes the sample in place.
Transform = Callable[[Sample], None]


class Sampler:
    """Uniformly, with replacement."""

    def __init__(
        self, buffer: ReplayBuffer, transforms: Sequence[Transform], size: int, seed: int
    ) -> None:
        self._buffer, self._transforms = buffer, transforms
        self._sample = Sample.empty(size, buffer)
        self._draws = RandomBlocks(seed, "replay", "uniform", (size,))
        self._choose = compiled_for(_choose, np.zeros(1), 0, 0, 0, self._sample.first)

    def sample(self) -> Batch:
        """The next call overwrites the batch."""
        buffer, sample, oldest = self._buffer, self._sample, self._buffer.oldest
        self._choose(self._draws.next(), oldest, buffer.count - oldest, buffer.size, sample.first)
        for transform in self._transforms:
            transform(sample)
        return sample.batch

    def state(self) -> State:
        return self._draws.state()

    def load_state(self, state: State) -> None:
        self._draws.load_state(state)


def _choose(draws: NDArray[np.float64], oldest: int, stored: int, size: int, rows: Rows) -> None:
    for i in range(len(rows)):
        rows[i] = (oldest + int(draws[i] * stored)) % size
