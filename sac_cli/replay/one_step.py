"""The first transform: each row's own action, reward and discount."""

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit import compiled_for
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Rows, Sample
from sac_cli.state import Array


class OneStep:
    def __init__(self, buffer: ReplayBuffer, gamma: float) -> None:
        self._given = buffer.action, buffer.reward, buffer.terminated, gamma
        first, last, batch = Sample.empty(1, buffer)
        self._fill = compiled_for(_fill, *self._given, first, last, *batch[1:4])

    def __call__(self, sample: Sample) -> None:
        first, last, (_, action, reward, discount, _) = sample
        self._fill(*self._given, first, last, action, reward, discount)


def _fill(
    actions: Array,
    rewards: Array,
    terminated: NDArray[np.bool_],
    gamma: float,
    first: Rows,
    last: Rows,
    action: Array,
    reward: Array,
    discount: Array,
) -> None:
    for i, row in enumerate(first):
        for j in range(action.shape[1]):
            action[i, j] = actions[row, j]
        # A time-out is no end of the task, so it keeps its discount.
        last[i], reward[i], discount[i] = row, rewards[row], 0 if terminated[row] else gamma
