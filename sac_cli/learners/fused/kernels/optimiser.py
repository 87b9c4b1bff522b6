"""Adam and the target networks' averaging, each one pass over a network's flat memory."""

import math

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit.kernels import DOUBLES, FLOAT, MATRIX, ROW, kernel
from sac_cli.learners.contract import ADAM_BETAS, ADAM_EPSILON
from sac_cli.state import Array

# The rows of a network's memory.
VALUE, GRADIENT, FIRST_MOMENT, SECOND_MOMENT = range(4)

_BETA1, _BETA2 = ADAM_BETAS
_RATE1, _RATE2, _EPSILON = np.array([1 - _BETA1, 1 - _BETA2, ADAM_EPSILON], np.float32)

# The moments of a dead unit decay toward zero for ever, and arithmetic on denormal numbers is many
# times slower. They are cut off well before, where they can no longer move a weight.
_NEGLIGIBLE, _ZERO = np.array([1e-30, 0], np.float32)


@kernel(MATRIX, ROW, DOUBLES)
def adam_step(memory: Array, learning_rate: Array, step: NDArray[np.float64]) -> None:
    values, gradients = memory[VALUE], memory[GRADIENT]
    first_moments, second_moments = memory[FIRST_MOMENT], memory[SECOND_MOMENT]
    size = np.float32(learning_rate[0] / (1 - math.pow(_BETA1, step[0])))
    unbias = np.float32(1 / math.sqrt(1 - math.pow(_BETA2, step[0])))
    for i in range(len(values)):
        gradient = gradients[i]
        first = first_moments[i] + _RATE1 * (gradient - first_moments[i])
        second = second_moments[i] + _RATE2 * (gradient * gradient - second_moments[i])
        first_moments[i] = first = _ZERO if abs(first) < _NEGLIGIBLE else first
        second_moments[i] = second = _ZERO if second < _NEGLIGIBLE else second
        values[i] -= size * first / (np.sqrt(second) * unbias + _EPSILON)


@kernel(ROW, ROW, FLOAT)
def move_toward(target: Array, trained: Array, tau: float) -> None:
    for i in range(len(target)):
        target[i] = trained[i] if tau == 1 else target[i] + tau * (trained[i] - target[i])
