"""The transform that draws more of the steps which hindsight can learn from.

A robot that is to push a block seldom touches it at first. In most episodes the achieved goal
never changes, so every relabelled goal is reached already, and all that they teach is to keep away.
A step is eventful if the episode's last achieved goal was still to be reached, as the environment's
own reward judges it. That needs no distance and no unit.
"""

from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit.plan import bound
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.hindsight import Flags, Relabelling, achieved_column
from sac_cli.replay.observations import reached_by
from sac_cli.replay.sampler import Ring, Rows, Sample, ring_of, row_at
from sac_cli.state import State

TRIES = 32  # For each row. So one rare eventful episode cannot fill the batch.


class PreferEventful:
    def __init__(
        self,
        buffer: ReplayBuffer,
        sample: Sample,
        relabelling: Relabelling,
        draws: RandomBlocks,
        history: int,
        share: float,
    ) -> None:
        """`draws` has two numbers for each transition of the sample. The `share` of it that is
        drawn again lies among the relabelled, so real goals keep their uniform sample."""
        self._buffer, self._relabelling, self._draws = buffer, relabelling, draws
        self._eventful, self._judged = np.zeros(buffer.size, bool), 0
        self._ring, self._drawn = ring_of(buffer, history), np.zeros((len(sample.first), 2))
        rows = sample.first[: int(share * len(sample.first))]
        self._redraw = bound(_redraw, self._eventful, self._drawn, self._ring, rows)

    def __call__(self) -> None:
        buffer = self._buffer
        for transition in range(max(self._judged, buffer.oldest), buffer.count):
            self._eventful[row := transition % buffer.size] = False
            if buffer.terminated[row] or buffer.truncated[row]:
                self._judge_episode(transition)
        self._ring[0] = self._judged = buffer.count
        self._drawn[:] = self._draws.next()
        self._redraw()

    def _judge_episode(self, last: int) -> None:
        buffer, entries = self._buffer, self._relabelling.interface.achieved
        assert buffer.goals is not None
        backward = (each % buffer.size for each in range(last, buffer.oldest - 1, -buffer.copies))
        episode = buffer.episode[last % buffer.size]
        rows = [*takewhile(lambda row: buffer.episode[row] == episode, backward)][::-1]
        column, finals, offset = achieved_column(buffer, entries)
        ends = buffer.terminated, buffer.truncated, buffer.episode
        seen = np.vstack([column[rows], reached_by(rows[-1], column, finals, *ends)])
        achieved = seen[:, offset : offset + entries.stop - entries.start] + buffer.origin[entries]
        final, infos = achieved[-1:].repeat(len(rows), axis=0), buffer.goals.info[rows]
        before, there = (
            self._relabelling.judge(each, final, infos)[0] for each in (achieved[:-1], final)
        )
        if len(short := np.flatnonzero(before < there)):
            self._eventful[rows[: short[-1] + 1]] = True

    def state(self) -> State:
        return {"eventful": np.packbits(self._eventful[: self._judged]), "judged": self._judged}

    def load_state(self, state: State) -> None:
        flags = np.unpackbits(state["eventful"])[: len(self._eventful)]
        self._eventful[: len(flags)], self._judged = flags, state["judged"]


def _redraw(eventful: Flags, drawn: NDArray[np.float64], ring: Ring, rows: Rows) -> None:
    """The tries are a random stride apart. A row for which they all fail stays as it was."""
    for i in range(len(rows)):
        for attempt in range(TRIES):
            place = drawn[i, 0] + attempt * drawn[i, 1]
            row = row_at(place - int(place), ring)
            if eventful[row]:
                rows[i] = row
                break
