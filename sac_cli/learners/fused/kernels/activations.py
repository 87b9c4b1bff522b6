"""The activations other than ReLU. Each keeps its slope for the way back, and is 0 at 0."""

import math

import numpy as np

from sac_cli.jit.kernels import MATRIX, kernel
from sac_cli.learners.fused.kernels.categorical import exp_of_negative
from sac_cli.state import Array

_ZERO, _ONE, _TWO = np.array([0, 1, 2], np.float32)


@kernel(MATRIX, MATRIX)
def tanh(y: Array, slope: Array) -> None:
    for i in range(len(y)):
        for j in range(y.shape[1]):
            e = exp_of_negative(-_TWO * abs(y[i, j]))
            y[i, j] = value = math.copysign((_ONE - e) / (_ONE + e), y[i, j])
            slope[i, j] = _ONE - value * value


@kernel(MATRIX, MATRIX)
def elu(y: Array, slope: Array) -> None:
    for i in range(len(y)):
        for j in range(y.shape[1]):
            x = y[i, j]
            slope[i, j] = e = exp_of_negative(_ZERO if x > _ZERO else x)
            y[i, j] = x if x > _ZERO else e - _ONE


@kernel(MATRIX, MATRIX)
def silu(y: Array, slope: Array) -> None:
    for i in range(len(y)):
        for j in range(y.shape[1]):
            x = y[i, j]
            e = exp_of_negative(-abs(x))
            sigmoid = (_ONE if x > _ZERO else e) / (_ONE + e)
            y[i, j], slope[i, j] = x * sigmoid, sigmoid * (_ONE + x * (_ONE - sigmoid))


@kernel(MATRIX, MATRIX)
def backward(d_y: Array, slope: Array) -> None:
    for i in range(len(d_y)):
        for j in range(d_y.shape[1]):
            d_y[i, j] *= slope[i, j]
