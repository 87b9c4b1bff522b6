"""The arithmetic at the networks' outputs: the squashed Gaussian, the losses and their gradients.

docs/fused.md derives every gradient here. A network's output is a (batch, outputs) matrix, `d_x`
is the gradient of the loss with respect to x, and a single number is a row of one.
"""

import math

import numpy as np

from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN
from sac_cli.jit.kernels import DOUBLES, FLOAT, INT, MATRIX, ROW, kernel
from sac_cli.learners.fused.kernels.optimiser import GRADIENT, VALUE
from sac_cli.state import Array

_LOG_NORMALISER = 0.5 * math.log(2 * math.pi) + 2 * math.log(2)
# Python's own numbers would make `exp` and `log` work in float64, at twice the cost.
_LOWEST, _HIGHEST, _ONE, _TWO = np.array([LOG_STD_MIN, LOG_STD_MAX, 1, 2], np.float32)


def _clamp(log_std: float) -> float:
    return _LOWEST if log_std < _LOWEST else _HIGHEST if log_std > _HIGHEST else log_std


@kernel(MATRIX, MATRIX, MATRIX)
def join(observation: Array, action: Array, inputs: Array) -> None:
    size = inputs.shape[1] - action.shape[1]  # A mask may follow.
    for i in range(len(inputs)):
        for j in range(size):
            inputs[i, j] = observation[i, j]
        for j in range(action.shape[1]):
            inputs[i, size + j] = action[i, j]


@kernel(INT, MATRIX, MATRIX, MATRIX, ROW)
def sample(size: int, head: Array, noise: Array, action: Array, log_prob: Array) -> None:
    """Of the first `size` entries of the action."""
    for i in range(len(noise)):
        density = 0.0
        for j in range(size):
            log_std, epsilon = _clamp(head[i, size + j]), noise[i, j]
            u = head[i, j] + math.exp(log_std) * epsilon
            # With e = exp(−2|u|): tanh |u| = (1 − e)/(1 + e), and its slope is 4e/(1 + e)².
            e = math.exp(-_TWO * abs(u))
            action[i, j] = math.copysign((_ONE - e) / (_ONE + e), u)
            density += 2 * (abs(u) + math.log(_ONE + e)) - 0.5 * epsilon * epsilon - log_std
        log_prob[i] = density - size * _LOG_NORMALISER


@kernel(INT, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, ROW, MATRIX)
def sample_backward(
    size: int,
    head: Array,
    noise: Array,
    action: Array,
    d_a1: Array,
    d_a2: Array,
    alpha: Array,
    d_head: Array,
) -> None:
    """The policy loss's gradient at the policy's output, from each critic's at the action."""
    batch = len(noise)
    d_log_prob = alpha[0] / batch
    for i in range(batch):
        for j in range(size):
            a, log_std = action[i, j], head[i, size + j]
            d_head[i, j] = d_u = (d_a1[i, j] + d_a2[i, j]) * (1 - a * a) + d_log_prob * 2 * a
            if _LOWEST <= log_std <= _HIGHEST:
                d_head[i, size + j] = d_u * math.exp(log_std) * noise[i, j] - d_log_prob
            else:
                d_head[i, size + j] = 0


@kernel(MATRIX, MATRIX, ROW, ROW, MATRIX)
def soft_value(q1: Array, q2: Array, log_prob: Array, alpha: Array, value: Array) -> None:
    for i in range(len(value)):
        value[i, 0] = min(q1[i, 0], q2[i, 0]) - alpha[0] * log_prob[i]


@kernel(MATRIX, MATRIX, MATRIX, ROW, MATRIX, MATRIX, ROW)
def policy_loss(
    q1: Array, q2: Array, value: Array, log_prob: Array, d_q1: Array, d_q2: Array, report: Array
) -> None:
    """Reports −mean(soft value) and the entropy.

    Only the smaller critic gets a gradient, so the products skip the other's row. A tie is shared.
    """
    batch = len(value)
    values = log_probs = 0.0
    for i in range(batch):
        share = 0.5 + 0.5 * (q1[i, 0] < q2[i, 0]) - 0.5 * (q1[i, 0] > q2[i, 0])
        d_q1[i, 0], d_q2[i, 0] = -share / batch, (share - 1) / batch
        values += value[i, 0]
        log_probs += log_prob[i]
    report[0], report[1] = -values / batch, -log_probs / batch


@kernel(ROW, FLOAT, ROW, MATRIX, MATRIX)
def q_target(reward: Array, scale: float, discount: Array, next_value: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i, 0] = scale * reward[i] + discount[i] * next_value[i, 0]


@kernel(MATRIX, MATRIX, MATRIX, ROW)
def squared_error(output: Array, target: Array, d_output: Array, report: Array) -> None:
    """Reports ½ mean (output − target)² and the mean output."""
    batch = len(output)
    squares = outputs = 0.0
    for i in range(batch):
        error = output[i, 0] - target[i, 0]
        d_output[i, 0] = error / batch
        squares += error * error
        outputs += output[i, 0]
    report[0], report[1] = 0.5 * squares / batch, outputs / batch


@kernel(MATRIX, ROW)
def exponential(log_alpha: Array, alpha: Array) -> None:
    alpha[0] = math.exp(log_alpha[VALUE, 0])


@kernel(MATRIX, ROW, FLOAT, FLOAT, ROW, ROW)
def alpha_loss(
    log_alpha: Array, entropy: Array, target: float, share: float, masked: Array, report: Array
) -> None:
    log_alpha[GRADIENT, 0] = excess = entropy[0] - (target - share * masked[0])
    report[0] = log_alpha[VALUE, 0] * excess


@kernel(MATRIX, ROW, DOUBLES, DOUBLES)
def statistics(reports: Array, alpha: Array, latest: np.ndarray, totals: np.ndarray) -> None:
    """From what the losses have reported to the fields of `Statistics`."""
    q1, q2, policy = reports[0], reports[1], reports[2]
    latest[0], latest[4] = np.float64(q1[0]) + q2[0], (np.float64(q1[1]) + q2[1]) / 2
    latest[1], latest[2], latest[3] = policy[0], reports[3, 0], reports[4, 0]
    latest[5], latest[6] = policy[1], alpha[0]
    for i in range(len(totals)):
        totals[i] += latest[i]
