"""Matrix products, where nearly all of an update's time goes.

After a ReLU most values are exactly zero, and so are their gradients. A row of `a @ b` is the sum
of b's rows weighted by a's entries, and the kernel adds only those whose weight is not zero. That
is the same sum as a dense product's, for a fraction of the arithmetic.
"""

import math
from functools import cache

import numpy as np
from numpy import float32, int64, uint64

from sac_cli.jit.kernels import INT, MATRIX, ROW, Kernel, kernel
from sac_cli.jit.kernels import vectors as v
from sac_cli.jit.machine import vector_lanes
from sac_cli.state import Array

BLOCK = 64  # Rows of b at a time: one bit each of an integer, and few enough to stay in L1.
CHUNK = 256  # Rows of a at a time, few enough to stay in L2.

# What a product does with its result, and with its `extra` matrix.
PLAIN = 0
ADD_BIAS_AND_RELU = 1  # `extra` is the bias, one row.
MASK = 2  # Zero the result where `extra` is not positive: back through a ReLU.
ADD_BIAS = 3


def strip_for(widest_layer: int) -> int:
    """Columns of the result that a kernel holds in registers.

    Eight vectors keep two multiply-add units of latency four busy. Layers are padded to whole
    strips, so narrow networks take no more than they can fill.
    """
    return min(8 * vector_lanes(), 64 if widest_layer <= 64 else 128)


def padded(size: int, multiple: int) -> int:
    return math.ceil(size / multiple) * multiple


def zeros(rows: int, columns: int) -> Array:
    """A matrix that starts at a cache line."""
    memory = np.zeros(rows * columns + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * columns].reshape(rows, columns)


def working_matrix(rows: int, columns: int) -> Array:
    """With a spare cache line after long rows, which would else all compete for the same sets."""
    return zeros(rows, columns + 16 * (columns % 128 == 0))


def product_kernel(strip: int, dense: bool) -> Kernel:
    """Its registers hold a tile of the result: a strip of one row, or as much of two.

    Two rows share what they load of b, which pays if `a` is `dense`, or if a strip is too narrow
    to fill eight vectors. But they skip only the zeros that both have. The result is the same.
    """
    if strip < 8 * vector_lanes():
        return _tiled_product(strip, 2, strip)
    return _tiled_product(strip, 2, strip // 2) if dense else _tiled_product(strip, 1, strip)


@cache
def _tiled_product(strip: int, height: int, width: int) -> Kernel:
    size = height * width

    @kernel(MATRIX, MATRIX, MATRIX, INT, MATRIX)
    def product(a: Array, b: Array, out: Array, finish: int, extra: Array) -> None:
        """out = finish(a[:len(out), :len(b)] @ b). The columns of b and out are whole strips."""
        panel = v.stack_matrix(float32, BLOCK, width)
        nonzero = v.stack_matrix(int64, 1, CHUNK)[0]  # For each tile, at its first row.
        for top in range(0, len(out), CHUNK):
            end = min(top + CHUNK, len(out))
            for start in range(0, len(b), BLOCK):
                depth = min(BLOCK, len(b) - start)
                first, last = start == 0, start + depth == len(b)
                within = -1 if depth == BLOCK else (1 << depth) - 1
                can_look = start + BLOCK <= a.shape[1]
                nonzero[: end - top] = 0 if can_look else within
                for i in range(end - top if can_look else 0):
                    v.prefetch(a, top + i + 8, start, BLOCK)
                    bits = v.nonzero_bits(v.load(a, top + i, start, BLOCK))
                    nonzero[uint64(i - i % height)] |= bits & within
                for column in range(0, out.shape[1] - out.shape[1] % strip, width):
                    for k in range(depth):  # Side by side, b's rows do not evict each other.
                        v.prefetch(b, start + k + 8, column, width)
                        v.store(panel, k, 0, v.load(b, start + k, column, width))
                    for i in range(top, end, height):
                        for ahead in range(i + height, i + 2 * height):
                            v.prefetch(out, ahead, column, width)
                            if last and finish == MASK:
                                v.prefetch(extra, ahead, column, width)
                        rows = v.tile_rows(i, end - 1, height)
                        if not first:
                            sums = v.load_tile(out, rows, column, width)
                        elif finish in (ADD_BIAS, ADD_BIAS_AND_RELU):
                            sums = v.repeat(v.load(extra, 0, column, width), height)
                        else:
                            sums = v.splat(0.0, size)
                        bits = nonzero[uint64(i - top)]
                        while bits:
                            k = v.lowest_bit(bits)
                            bits &= bits - 1
                            factors = v.splat_tile(a, rows, start + k, width)
                            terms = v.repeat(v.load(panel, k, 0, width), height)
                            sums = v.multiply_add(factors, terms, sums)
                        if last and finish == ADD_BIAS_AND_RELU:
                            sums = v.where_positive(sums, sums)
                        elif last and finish == MASK:
                            sums = v.where_positive(v.load_tile(extra, rows, column, width), sums)
                        v.store_tile(out, rows, column, sums)

    return product


@kernel(MATRIX, MATRIX, ROW, MATRIX)
def dot_products(a: Array, b: Array, bias: Array, out: Array) -> None:
    """out = a @ b.T + bias, for a result too narrow to fill a vector. Rows are whole strips."""
    for i in range(len(a)):
        for j in range(len(b)):
            sums = v.splat(0.0, 32)
            for k in range(0, b.shape[1], 32):
                sums = v.multiply_add(v.load(a, i, k, 32), v.load(b, j, k, 32), sums)
            out[i, j] = v.total(sums) + bias[j]


@kernel(MATRIX, MATRIX)
def transpose(source: Array, target: Array) -> None:
    """target = source.T, as far as both reach."""
    rows, columns = min(len(source), target.shape[1]), min(source.shape[1], len(target))
    whole_rows, whole_columns = rows - rows % 8, columns - columns % 8
    for left in range(0, whole_columns, 16):  # One cache line of each source row at a time.
        for i in range(0, whole_rows, 8):
            for j in range(left, min(left + 16, whole_columns), 8):
                v.transpose_block(source, i, j, target)
    for j in range(columns):
        for i in range(whole_rows if j < whole_columns else 0, rows):
            target[uint64(j), uint64(i)] = source[uint64(i), uint64(j)]


@kernel(MATRIX, ROW)
def column_sums(matrix: Array, sums: Array) -> None:
    sums[:] = 0
    for i in range(len(matrix)):
        for j in range(len(sums)):
            sums[j] += matrix[i, j]
