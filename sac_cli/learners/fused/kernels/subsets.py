"""Products with a matrix of zeros and ones, by the "method of four Russians".

A row of the result is the sum of a subset of b's rows. The kernel tabulates the sums of all 16
subsets of every four rows, and then adds one entry of the table for those four.
"""

from numpy import float32, int64, uint64

from sac_cli.jit.kernels import INT, MATRIX, ROW, kernel
from sac_cli.jit.kernels import vectors as v
from sac_cli.jit.machine import vector_lanes
from sac_cli.learners.fused.kernels.products import BLOCK, CHUNK, MASK
from sac_cli.state import Array

_WIDTH = max(16, 2 * vector_lanes())  # Columns at a time: few, so that the table stays in L1.
_ENTRIES = 16 * BLOCK // 4


def _tabulate(table: Array, inner: Array, b: Array, start: int, column: int) -> None:
    """Entry 16 g + s is the sum of those rows of group g whose bits are set in s."""
    for group in range(BLOCK // 4):
        v.store(table, 16 * group, 0, v.splat(0.0, _WIDTH))
        for bit in range(4):
            k = start + 4 * group + bit
            if k >= len(b):
                break
            factor, row = v.splat(inner[k], _WIDTH), v.load(b, k, column, _WIDTH)
            for entry in range(1 << bit):
                with_row = v.multiply_add(factor, row, v.load(table, 16 * group + entry, 0, _WIDTH))
                v.store(table, 16 * group + entry + (1 << bit), 0, with_row)


@kernel(ROW, MATRIX, ROW, MATRIX, MATRIX, INT, MATRIX)
def subset_sums(
    outer: Array, gate: Array, inner: Array, b: Array, out: Array, finish: int, extra: Array
) -> None:
    """out[i] = finish(outer[i] × the sum of inner[k] × b[k], over the k where gate[i, k] ≠ 0).

    The columns of gate, b and out are whole strips. `finish` is PLAIN or MASK, as for a product.
    """
    table = v.stack_matrix(float32, _ENTRIES, _WIDTH)
    work = v.stack_matrix(int64, 2, CHUNK)
    rows, subsets = work[0], work[1]
    zero = v.splat(0.0, _WIDTH)
    columns = out.shape[1] - out.shape[1] % 32
    for top in range(0, len(out), CHUNK):
        count = 0  # Of the rows that are not simply zero.
        for i in range(top, min(top + CHUNK, len(out))):
            rows[count] = i
            count += outer[i] != 0
            for column in range(0, columns, _WIDTH):
                v.store(out, i, column, zero)
        for start in range(0, len(b), BLOCK):
            depth = min(BLOCK, len(b) - start)
            masking = finish == MASK and start + depth == len(b)
            for n in range(count):
                bits = v.nonzero_bits(v.load(gate, rows[n], start, 32))
                if depth > 32:
                    bits |= v.nonzero_bits(v.load(gate, rows[n], start + 32, 32)) << 32
                subsets[n] = bits if depth == BLOCK else bits & ((1 << depth) - 1)
            for column in range(0, columns, _WIDTH):
                _tabulate(table, inner, b, start, column)
                for n in range(count):
                    i, bits, sums = rows[uint64(n)], subsets[uint64(n)], zero
                    for group in range(BLOCK // 4):
                        entry = 16 * group + ((bits >> 4 * group) & 15)
                        sums = v.add(sums, v.load(table, entry, 0, _WIDTH))
                    sums = v.multiply_add(
                        v.splat(outer[uint64(i)], _WIDTH), sums, v.load(out, i, column, _WIDTH)
                    )
                    if masking:
                        sums = v.where_positive(v.load(extra, i, column, _WIDTH), sums)
                    v.store(out, i, column, sums)


@kernel(MATRIX, MATRIX, ROW, MATRIX)
def subset_totals(outer: Array, gate: Array, inner: Array, out: Array) -> None:
    """out[0, j] = outer[0, j] × the sum of inner[k], over the k where gate[k, j] > 0."""
    for column in range(0, out.shape[1], 32):
        sums = v.splat(0.0, 32)
        for k in range(len(inner)):
            sums = v.add(
                sums, v.where_positive(v.load(gate, k, column, 32), v.splat(inner[uint64(k)], 32))
            )
        v.store(
            out, 0, column, v.multiply_add(v.load(outer, 0, column, 32), sums, v.splat(0.0, 32))
        )
