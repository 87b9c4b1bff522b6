"""The transform that fetches the observation at `first`, and the one that followed `last`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent.layout import Layout
from sac_cli.jit.plan import bound
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Rows, Sample
from sac_cli.state import Array


class Observations:
    def __init__(self, buffer: ReplayBuffer, sample: Sample, layout: Layout) -> None:
        self._buffer, self._sample = buffer, sample
        self._places = [layout.column(each.entries.start, age=0) for each in buffer.observations]
        self._bind()

    def _bind(self) -> None:
        buffer, (first, last, batch) = self._buffer, self._sample
        self._columns = buffer.observations
        rest = buffer.terminated, buffer.truncated, buffer.episode, first, last
        into = batch.discount, batch.observation, batch.next_observation
        self._gathers = [
            bound(_gather, column.rows, column.final, place, *rest, *into)
            for column, place in zip(self._columns, self._places, strict=True)
        ]

    def __call__(self) -> None:
        if self._columns is not self._buffer.observations:  # The final observations have moved.
            self._bind()
        for gather in self._gathers:
            gather()


def reached_by(
    row: int,
    rows: NDArray[Any],
    final: NDArray[Any],
    terminated: NDArray[np.bool_],
    truncated: NDArray[np.bool_],
    episode: NDArray[np.int32],
) -> Any:
    """One column of the observation that the row's step led to."""
    copies, episodes, _ = final.shape
    if terminated[row] or truncated[row]:
        return final[row % copies, episode[row] % episodes]
    return rows[row + copies if row + copies < len(rows) else row % copies]


def _gather(
    rows: NDArray[Any],
    final: NDArray[Any],
    offset: int,
    terminated: NDArray[np.bool_],
    truncated: NDArray[np.bool_],
    episode: NDArray[np.int32],
    first: Rows,
    last: Rows,
    discount: Array,
    observation: Array,
    next_observation: Array,
) -> None:
    for i in range(len(first)):
        seen = reached = rows[first[i]]  # A value that counts for nothing may be of any finite one.
        if discount[i]:
            reached = reached_by(last[i], rows, final, terminated, truncated, episode)
        into, next_into = observation[i, offset:], next_observation[i, offset:]
        for j in range(len(seen)):
            into[j], next_into[j] = seen[j], reached[j]
