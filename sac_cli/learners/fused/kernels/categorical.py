"""The arithmetic at a categorical critic's output. docs/fused.md derives the gradients."""

import math

import numpy as np
from numpy import uint64

from sac_cli.jit.kernels import FLOAT, INT, MATRIX, ROW, kernel
from sac_cli.state import Array

_ZERO, _ONE, _HALF, _SIXTH, _24TH, _64TH = np.array([0, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 64], "f4")
_NEGLIGIBLE = np.float32(-30)  # A logit so far below the largest. Lower ones would give denormals.


def exp_of_negative(x: np.float32) -> np.float32:
    """For x ≤ 0, as (e^(x/64))⁶⁴ by its series. Unlike `math.exp`, this compiles to vectors."""
    x = (_NEGLIGIBLE if x < _NEGLIGIBLE else x) * _64TH
    x = _ONE + x * (_ONE + x * (_HALF + x * (_SIXTH + x * _24TH)))
    for _ in range(6):
        x *= x
    return np.float32(x)


@kernel(MATRIX, ROW, MATRIX, ROW, MATRIX, regroup_sums=True)
def softmax(logits: Array, atoms: Array, p: Array, log_total: Array, q: Array) -> None:
    """The probabilities, with log p = logits − log_total, and their mean."""
    for i in range(len(logits)):
        row, shares = logits[i], p[i]
        largest, total, weighted = row[0], _ZERO, _ZERO
        for j in range(len(atoms)):
            largest = row[j] if row[j] > largest else largest
        for j in range(len(atoms)):
            shares[j] = exp_of_negative(row[j] - largest)
        for j in range(len(atoms)):
            total += shares[j]
            weighted += shares[j] * atoms[j]
        for j in range(len(atoms)):
            shares[j] /= total
        log_total[i], q[i, 0] = largest + math.log(total), weighted / total


@kernel(MATRIX, ROW, MATRIX, MATRIX, MATRIX)
def softmax_backward(p: Array, atoms: Array, q: Array, d_q: Array, d_logits: Array) -> None:
    for i in range(len(p)):
        mean, factor = q[i, 0], d_q[i, 0]
        for j in range(len(atoms)):
            d_logits[i, j] = factor * p[i, j] * (atoms[j] - mean)


@kernel(MATRIX, MATRIX, MATRIX, MATRIX, ROW, ROW, ROW, MATRIX, MATRIX)
def soft_value(
    p1: Array,
    p2: Array,
    q1: Array,
    q2: Array,
    atoms: Array,
    log_prob: Array,
    alpha: Array,
    values: Array,
    p: Array,
) -> None:
    """The smaller critic's distribution, shifted by the entropy bonus."""
    for i in range(len(p)):
        smaller, bonus = p1[i] if q1[i, 0] <= q2[i, 0] else p2[i], -alpha[0] * log_prob[i]
        for j in range(len(atoms)):
            values[i, j], p[i, j] = atoms[j] + bonus, smaller[j]


@kernel(ROW, FLOAT, ROW, MATRIX, MATRIX, ROW, INT, MATRIX)
def q_target(
    reward: Array,
    scale: float,
    discount: Array,
    values: Array,
    p: Array,
    atoms: Array,
    tail_bins: int,
    out: Array,
) -> None:
    """Back each of the next values up, and share its probability between two atoms."""
    last = len(atoms) - 1
    lowest_even, highest_even = atoms[tail_bins], atoms[last]
    per_unit = np.float32(last - tail_bins) / (highest_even - lowest_even)
    for i in range(len(out)):
        row, scaled_reward = out[i], np.float32(scale * reward[i])
        for j in range(len(row)):
            row[j] = 0
        for j in range(values.shape[1]):
            value = scaled_reward + discount[i] * values[i, j]
            if lowest_even < value < highest_even:
                place = (value - lowest_even) * per_unit
                below = min(tail_bins + int(place), last - 1)
                nearness_above = place - np.float32(below - tail_bins)
                nearness_below = _ONE - nearness_above
            else:  # In the tail, beyond either end, or NaN.
                value = atoms[0] if value < atoms[0] else atoms[-1] if value > atoms[-1] else value
                below = last - 1 if value > 0 else 0
                while atoms[below + 1] < value:
                    below += 1
                gap = atoms[below + 1] - atoms[below]
                nearness_above = (value - atoms[below]) / gap
                nearness_below = (atoms[below + 1] - value) / gap
            row[uint64(below)] += p[i, j] * nearness_below
            row[uint64(below + 1)] += p[i, j] * nearness_above


@kernel(MATRIX, MATRIX, ROW, MATRIX, MATRIX, MATRIX, ROW, regroup_sums=True)
def cross_entropy(
    logits: Array, p: Array, log_total: Array, q: Array, target: Array, d: Array, report: Array
) -> None:
    """Reports the mean cross-entropy and the mean Q. `d` is the gradient at the logits."""
    batch, bins = target.shape
    share, losses, means = np.float32(1 / batch), 0.0, 0.0
    for i in range(batch):
        loss = _ZERO
        for j in range(bins):
            loss += target[i, j] * (log_total[i] - logits[i, j])
        for j in range(bins):
            d[i, j] = share * (p[i, j] - target[i, j])
        losses += loss
        means += q[i, 0]
    report[0], report[1] = losses / batch, means / batch
