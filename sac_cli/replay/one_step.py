"""The transform that gives each row its own action, reward and discount."""

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit.plan import bound
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Rows, Sample, Transform
from sac_cli.state import Array


def one_step(buffer: ReplayBuffer, sample: Sample, gamma: float) -> Transform:
    first, last, (_, action, reward, discount, _) = sample
    columns = buffer.action, buffer.reward, buffer.terminated
    return bound(_fill, *columns, gamma, first, last, action, reward, discount)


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
