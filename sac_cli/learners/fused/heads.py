"""The arithmetic at the networks' outputs: the squashed Gaussian, the losses and their gradients.

docs/fused.md derives every gradient here. Each network's output is a (batch, outputs) matrix,
and `d_x` is the gradient of the loss with respect to x.
"""

import math

from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN
from sac_cli.learners.fused.compiler import FLOAT, MATRIX, ROW, STRIDED_ROW, helper, kernel
from sac_cli.state import Array

_LOG_NORMALISER = 0.5 * math.log(2 * math.pi) + 2 * math.log(2)


@helper
def _clamp(log_std: float) -> float:
    return LOG_STD_MIN if log_std < LOG_STD_MIN else LOG_STD_MAX if log_std > LOG_STD_MAX else log_std


@kernel(MATRIX, MATRIX, MATRIX, ROW)
def sample(head: Array, noise: Array, inputs: Array, log_prob: Array) -> float:
    """Write ã into the last columns of `inputs`, and log π. Returns the mean of log π."""
    batch, size = noise.shape
    offset = inputs.shape[1] - size
    total = 0.0
    for i in range(batch):
        density = 0.0
        for j in range(size):
            log_std, epsilon = _clamp(head[i, size + j]), noise[i, j]
            u = head[i, j] + math.exp(log_std) * epsilon
            # With e = exp(−2|u|): tanh |u| = (1 − e)/(1 + e), and its slope is 4e/(1 + e)².
            e = math.exp(-2 * abs(u))
            inputs[i, offset + j] = math.copysign((1 - e) / (1 + e), u)
            density += 2 * (abs(u) + math.log(1 + e)) - 0.5 * epsilon * epsilon - log_std
        log_prob[i] = density - size * _LOG_NORMALISER
        total += log_prob[i]
    return total / batch


@kernel(MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, FLOAT, MATRIX)
def sample_backward(
    head: Array, noise: Array, inputs: Array, d_a1: Array, d_a2: Array, alpha: float, d_head: Array
) -> None:
    """The policy loss's gradient at the policy's output, from each critic's at the action."""
    batch, size = noise.shape
    offset = inputs.shape[1] - size
    d_log_prob = alpha / batch
    for i in range(batch):
        for j in range(size):
            action, log_std = inputs[i, offset + j], head[i, size + j]
            d_u = (d_a1[i, j] + d_a2[i, j]) * (1 - action * action) + d_log_prob * 2 * action
            d_head[i, j] = d_u
            if LOG_STD_MIN <= log_std <= LOG_STD_MAX:
                d_head[i, size + j] = d_u * math.exp(log_std) * noise[i, j] - d_log_prob
            else:
                d_head[i, size + j] = 0


@kernel(MATRIX, MATRIX, ROW, FLOAT, MATRIX, MATRIX, MATRIX)
def soft_value(
    q1: Array, q2: Array, log_prob: Array, alpha: float, value: Array, d_q1: Array, d_q2: Array
) -> float:
    """value = min(q1, q2) − α log π. Returns the policy loss, −mean(value), and writes its d_q.

    Only the smaller critic gets a gradient, so the products skip the other's row. A tie is shared.
    """
    batch = len(value)
    total = 0.0
    for i in range(batch):
        first, second = q1[i, 0], q2[i, 0]
        share = 1.0 if first < second else 0.0 if first > second else 0.5
        value[i, 0] = share * first + (1 - share) * second - alpha * log_prob[i]
        d_q1[i, 0], d_q2[i, 0] = -share / batch, (share - 1) / batch
        total += value[i, 0]
    return -total / batch


@kernel(STRIDED_ROW, FLOAT, STRIDED_ROW, MATRIX, MATRIX)
def q_target(reward: Array, scale: float, discount: Array, next_value: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i, 0] = scale * reward[i] + discount[i] * next_value[i, 0]


@kernel(MATRIX, MATRIX, MATRIX)
def squared_error(output: Array, target: Array, d_output: Array) -> tuple[float, float]:
    """Returns ½ mean (output − target)² and the mean output, and writes the gradient."""
    batch = len(output)
    squares = total = 0.0
    for i in range(batch):
        error = output[i, 0] - target[i, 0]
        d_output[i, 0] = error / batch
        squares += error * error
        total += output[i, 0]
    return 0.5 * squares / batch, total / batch
