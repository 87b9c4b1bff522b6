"""The transform that sums further rewards before the critics' estimate takes over.

It stops early where the episode ends, and at the newest row. The steps between get no entropy bonus
and no correction for the older policy that took them.
"""

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit.plan import bound
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Rows, Sample, Transform
from sac_cli.state import Array


def n_step(buffer: ReplayBuffer, sample: Sample, gamma: float, *lengths: int) -> Transform:
    """The rows of the sample take the `lengths` in turn."""
    n = np.resize(np.array(lengths, np.intp), len(sample.last))
    unwritten = np.zeros(1, np.intp)  # The first row of the turn that is still to come.
    columns = buffer.reward, buffer.terminated, buffer.truncated
    sums = sample.last, sample.batch.reward, sample.batch.discount
    extend = bound(_extend, *columns, unwritten, buffer.copies, gamma, n, *sums)

    def transform() -> None:
        unwritten[0] = buffer.count % buffer.size
        extend()

    return transform


def _extend(
    rewards: Array,
    terminated: NDArray[np.bool_],
    truncated: NDArray[np.bool_],
    unwritten: Rows,
    copies: int,
    gamma: float,
    n: Rows,
    last: Rows,
    reward: Array,
    discount: Array,
) -> None:
    for i in range(len(last)):
        for _ in range(n[i] - 1):
            row = (last[i] + copies) % len(rewards)
            if terminated[last[i]] or truncated[last[i]] or 0 <= row - unwritten[0] < copies:
                break
            reward[i] += discount[i] * rewards[row]
            last[i], discount[i] = row, 0 if terminated[row] else discount[i] * gamma
