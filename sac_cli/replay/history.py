"""The transform that fetches the steps before an observation, from the rows that hold them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent.layout import Layout
from sac_cli.jit.plan import bound
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Rows, Sample, Transform
from sac_cli.state import Array


def history(buffer: ReplayBuffer, sample: Sample, layout: Layout) -> Transform:
    """The twin of `agent.history.History`, which serves the steps as they happen."""
    oldest, batch, calls = np.zeros(1, np.intp), sample.batch, []
    # The step in row `first` comes after its observation, and that in `last` before the next one.
    for rows, into, newest in (
        (sample.first, batch.observation, 0),
        (sample.last, batch.next_observation, 1),
    ):
        ages = range(newest, layout.history)
        found = np.zeros((len(rows), len(ages)), np.intp)
        calls.append(bound(_look_back, buffer.episode, oldest, buffer.copies, rows, found))
        for entries, column, _ in buffer.observations:
            places = [layout.column(entries.start, age) if age else None for age in ages]
            calls.append(bound(_fetch, column, found, _as_rows(places), 1, into))
        places = [layout.action_column(age) if age else None for age in ages]
        calls.append(bound(_fetch, buffer.action, found, _as_rows(places), 0, into))

    def transform() -> None:
        oldest[0] = buffer.oldest % buffer.size
        for call in calls:
            call()

    return transform


def _as_rows(places: list[int | None]) -> Rows:
    return np.array([-1 if place is None else place for place in places], np.intp)


def _look_back(
    episode: NDArray[np.int32], oldest: Rows, copies: int, rows: Rows, found: Rows
) -> None:
    """Each row and those before it. An episode's first is repeated."""
    for i, row in enumerate(rows):
        for k in range(found.shape[1]):
            found[i, k], before = row, (row - copies) % len(episode)
            if (row - oldest[0]) % len(episode) >= copies and episode[before] == episode[row]:
                row = before


def _fetch(column: NDArray[Any], found: Rows, places: Rows, repeats: int, into: Array) -> None:
    """A repeated row counts `repeats` times: 1 or 0."""
    for i in range(len(found)):
        for k, place in enumerate(places):
            if place >= 0:
                source, target = column[found[i, k]], into[i, place:]
                factor = np.float32(repeats if k and found[i, k] == found[i, k - 1] else 1)
                for j in range(len(source)):
                    target[j] = factor * source[j]
