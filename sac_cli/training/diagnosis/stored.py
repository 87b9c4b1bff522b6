"""Reading the steps of a run so far from its replay buffer."""

import numpy as np
from numpy.typing import NDArray

from sac_cli.replay.buffer import ReplayBuffer


def rows_between(buffer: ReplayBuffer, start: int = 0, stop: int | None = None) -> NDArray[np.intp]:
    """The rows of those of these steps that the buffer still holds, oldest first."""
    stop = buffer.count if stop is None else min(stop, buffer.count)
    return np.arange(max(start, buffer.oldest), stop) % buffer.size


def episode_returns(buffer: ReplayBuffer, start: int, stop: int) -> NDArray[np.float64]:
    """Of the episodes that lie wholly between these steps."""
    rows, returns = rows_between(buffer, start, stop), []
    for copy in range(buffer.copies):
        own = rows[rows % buffer.copies == copy]
        totals = buffer.reward[own].cumsum(dtype=float)
        at_ends = totals[buffer.terminated[own] | buffer.truncated[own]]
        begins_with_an_episode = max(start, buffer.oldest) == 0
        returns.append(np.diff(at_ends, prepend=0)[0 if begins_with_an_episode else 1 :])
    return np.concatenate(returns)
