"""The transform that fetches the observation at `first`, and the one that followed `last`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit.plan import bound
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Rows, Sample
from sac_cli.state import Array


class Observations:
    def __init__(self, buffer: ReplayBuffer, sample: Sample) -> None:
        self._buffer, self._sample = buffer, sample
        self._bind()

    def _bind(self) -> None:
        buffer, (first, last, batch) = self._buffer, self._sample
        self._columns = buffer.observations
        rest = buffer.terminated, buffer.truncated, buffer.episode, first, last
        into = batch.observation, batch.next_observation
        self._gathers = [
            bound(_gather, c.rows, c.final, c.entries.start, *rest, *into) for c in self._columns
        ]

    def __call__(self) -> None:
        if self._columns is not self._buffer.observations:  # The final observations have moved.
            self._bind()
        for gather in self._gathers:
            gather()


def _gather(
    rows: NDArray[Any],
    final: NDArray[Any],
    offset: int,
    terminated: NDArray[np.bool_],
    truncated: NDArray[np.bool_],
    episode: NDArray[np.int32],
    first: Rows,
    last: Rows,
    observation: Array,
    next_observation: Array,
) -> None:
    copies, episodes, width = final.shape
    for i in range(len(first)):
        seen, row = rows[first[i]], last[i]
        if terminated[row]:  # Its value counts for nothing, so any finite one serves.
            reached = seen
        elif truncated[row]:
            reached = final[row % copies, episode[row] % episodes]
        else:
            reached = rows[row + copies if row + copies < len(rows) else row % copies]
        into, next_into = observation[i, offset:], next_observation[i, offset:]
        for j in range(width):
            into[j], next_into[j] = seen[j], reached[j]
