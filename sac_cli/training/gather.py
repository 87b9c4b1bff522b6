"""Copying a batch out of the replay buffer. Compiled: in NumPy it costs a tenth of a small step."""

import numpy as np

from sac_cli.learners.fused.compiler import DOUBLES, INDICES, INT, MATRIX, ROW, kernel
from sac_cli.state import Array


@kernel(DOUBLES, INT, INT, INT, MATRIX, INDICES, MATRIX, MATRIX, MATRIX, ROW, ROW, MATRIX)
def gather(
    draws: np.ndarray,
    oldest: int,
    stored: int,
    copies: int,
    rows: Array,
    final_of: np.ndarray,
    finals: Array,
    observation: Array,
    action: Array,
    reward: Array,
    discount: Array,
    next_observation: Array,
) -> None:
    """Each draw in [0, 1) picks one of the `stored` transitions. See replay.py for the layout."""
    size = observation.shape[1]
    for i in range(len(draws)):
        index = (oldest + int(draws[i] * stored)) % len(rows)
        row, final = rows[index], final_of[index]
        following = finals[final] if final else rows[(index + copies) % len(rows)]
        for j in range(size):
            observation[i, j] = row[j]
            next_observation[i, j] = following[j]
        for j in range(action.shape[1]):
            action[i, j] = row[size + j]
        reward[i], discount[i] = row[-2], row[-1]
