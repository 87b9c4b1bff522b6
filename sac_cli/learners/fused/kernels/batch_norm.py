"""Batch normalisation, and weights of unit length. docs/fused.md derives the gradient.

A layer's `moments` are two rows, each unit's mean and variance. Its `affine` are the gain and the
offset. `folded` is the whole as y = z × folded[0] + folded[1], and two more rows to work in.
"""

import numpy as np

from sac_cli.agent.weights import NORM_EPSILON
from sac_cli.jit.kernels import FLOAT, INT, MATRIX, ROW, kernel
from sac_cli.state import Array

_ZERO, _ONE, _EPSILON, _TINY = np.array([0, 1, NORM_EPSILON, 1e-24], np.float32)


@kernel(MATRIX, MATRIX)
def measure(z: Array, moments: Array) -> None:
    """In one pass. Sums around the first row lose no digits to a mean that is far from 0."""
    mean, variance, first, share = moments[0], moments[1], z[0], np.float32(1 / len(z))
    mean[:] = variance[:] = 0
    for i in range(len(z)):
        row = z[i]
        for j in range(len(mean)):
            deviation = row[j] - first[j]
            mean[j] += deviation
            variance[j] += deviation * deviation
    for j in range(len(mean)):
        shift = mean[j] * share
        mean[j], variance[j] = first[j] + shift, abs(variance[j] * share - shift * shift)


@kernel(FLOAT, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX)
def forward(floor: float, z: Array, moments: Array, affine: Array, folded: Array, y: Array) -> None:
    factor, shift = folded[0], folded[1]
    for j in range(len(factor)):
        factor[j] = affine[0, j] / np.sqrt(moments[1, j] + _EPSILON)
        shift[j] = affine[1, j] - factor[j] * moments[0, j]
    for i in range(len(y)):
        row, out = z[i], y[i]
        for j in range(len(factor)):
            value = row[j] * factor[j] + shift[j]
            out[j] = floor if value < floor else value


@kernel(INT, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX)
def backward(used: int, d: Array, z: Array, moments: Array, folded: Array, d_affine: Array) -> None:
    """Through the batch's own moments. Only the first `used` rows of `d` have a gradient yet."""
    d_gain, d_offset, mean = d_affine[0], d_affine[1], moments[0]
    factor, along, across, share = folded[0], folded[2], folded[3], np.float32(1 / len(d))
    d_gain[:] = d_offset[:] = 0
    for i in range(used):
        row, kept = d[i], z[i]
        for j in range(len(factor)):
            d_offset[j] += row[j]
            d_gain[j] += row[j] * (kept[j] - mean[j])
    for j in range(len(factor)):
        inverse = _ONE / np.sqrt(moments[1, j] + _EPSILON)
        d_gain[j] *= inverse
        along[j] = -share * factor[j] * d_gain[j] * inverse
        across[j] = -share * factor[j] * d_offset[j]
    for i in range(len(d)):
        row, kept, is_used = d[i], z[i], i < used
        for j in range(len(factor)):
            own = factor[j] * row[j] if is_used else _ZERO
            row[j] = own + along[j] * (kept[j] - mean[j]) + across[j]


@kernel(MATRIX, MATRIX)
def backward_through_constants(d: Array, folded: Array) -> None:
    factor = folded[0]
    for i in range(len(d)):
        row = d[i]
        for j in range(len(factor)):
            row[j] *= factor[j]


@kernel(MATRIX, ROW)
def unit_columns(weights: Array, lengths: Array) -> None:
    lengths[:] = _TINY
    for i in range(len(weights)):
        row = weights[i]
        for j in range(len(lengths)):
            lengths[j] += row[j] * row[j]
    for j in range(len(lengths)):
        lengths[j] = _ONE / np.sqrt(lengths[j])
    for i in range(len(weights)):
        row = weights[i]
        for j in range(len(lengths)):
            row[j] *= lengths[j]
