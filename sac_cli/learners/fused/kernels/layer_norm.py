"""Layer normalisation in place. docs/fused.md derives the gradient."""

import numpy as np

from sac_cli.agent.weights import NORM_EPSILON
from sac_cli.jit.kernels import FLOAT, INT, MATRIX, ROW, kernel
from sac_cli.state import Array

_ZERO, _ONE, _EPSILON = np.array([0, 1, NORM_EPSILON], np.float32)


@kernel(INT, FLOAT, MATRIX, MATRIX, ROW, regroup_sums=True)
def forward(width: int, floor: float, y: Array, normal: Array, scale: Array) -> None:
    """`normal` keeps the values from before the floor, for the way back."""
    for i in range(len(y)):
        row, kept, mean, squares = y[i], normal[i], _ZERO, _ZERO
        for j in range(width):
            mean += row[j]
        mean /= np.float32(width)
        for j in range(width):
            squares += (row[j] - mean) * (row[j] - mean)
        scale[i] = factor = _ONE / np.sqrt(squares / np.float32(width) + _EPSILON)
        for j in range(width):
            kept[j] = value = (row[j] - mean) * factor
            row[j] = floor if value < floor else value


@kernel(INT, MATRIX, MATRIX, ROW, regroup_sums=True)
def backward(width: int, d_y: Array, normal: Array, scale: Array) -> None:
    """d_y has been back through the activation already."""
    for i in range(len(d_y)):
        row, kept, mean, along = d_y[i], normal[i], _ZERO, _ZERO
        for j in range(width):
            mean += row[j]
            along += row[j] * kept[j]
        mean, along, factor = mean / np.float32(width), along / np.float32(width), scale[i]
        for j in range(width):
            row[j] = factor * (row[j] - mean - along * kept[j])
