"""A few vector operations for kernels, written as LLVM instructions.

A vector may be many registers wide. LLVM splits it into those that the CPU has, so the same
source gives AVX-512, AVX2, SSE or NEON code. Nothing here checks bounds.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

_F32, _I32, _I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_INDEX = types.intp


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"float32x{width}")


@extending.register_model(_Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_F32, vector.width))


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A definition maps its arguments' types to a signature and a function that emits code."""
    return cast(Callable[..., Any], extending.intrinsic(prefer_literal=True)(definition))


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    columns = builder.extract_value(array.shape, 1)
    return builder.gep(array.data, [builder.add(builder.mul(row, columns), column)])


def _load(builder: Any, address: Any, width: int) -> Any:
    vector = ir.VectorType(_F32, width)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=4, typ=vector)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes)
    )


def _joined(builder: Any, vectors: list[Any]) -> Any:
    """One after the other. Their number is a power of two."""
    while len(vectors) > 1:
        lanes = list(range(2 * vectors[0].type.count))
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [_shuffle(builder, *pair, lanes) for pair in pairs]
    return vectors[0]


def _splat(builder: Any, value: Any, width: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(_F32, 1), None), value, _I32(0))
    return _shuffle(builder, one, one, [0] * width)


def _addresses(context: Any, builder: Any, kind: Any, matrix: Any, rows: Any, column: Any) -> Any:
    each = cgutils.unpack_tuple(builder, rows)
    return [_address(context, builder, kind, matrix, row, column) for row in each]


@_operation
def load(_: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    """matrix[row, column : column + width]"""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _load(builder, _address(context, builder, matrix, *args[:3]), width.literal_value)

    return _Vector(width.literal_value)(matrix, _INDEX, _INDEX, width), emit


@_operation
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """matrix[row, column : column + width] = vector"""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        _store(builder, _address(context, builder, matrix, *args[:3]), args[3])

    return types.void(matrix, _INDEX, _INDEX, vector), emit


@_operation
def tile_rows(_: Any, first: Any, last: Any, height: Any) -> Any:
    """So many row numbers from the first. Any past the last repeat it."""
    kind = types.UniTuple(_INDEX, height.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        later = (builder.add(args[0], _I64(offset)) for offset in range(1, len(kind)))
        rows = (builder.select(builder.icmp_signed("<", r, args[1]), r, args[1]) for r in later)
        return context.make_tuple(builder, kind, [args[0], *rows])

    return kind(_INDEX, _INDEX, height), emit


@_operation
def load_tile(_: Any, matrix: Any, rows: Any, column: Any, width: Any) -> Any:
    """matrix[rows, column : column + width], row after row."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        starts = _addresses(context, builder, matrix, *args[:3])
        return _joined(builder, [_load(builder, start, width.literal_value) for start in starts])

    return _Vector(len(rows) * width.literal_value)(matrix, rows, _INDEX, width), emit


@_operation
def store_tile(_: Any, matrix: Any, rows: Any, column: Any, tile: Any) -> Any:
    """The reverse of `load_tile`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        width = tile.width // len(rows)
        for i, start in enumerate(_addresses(context, builder, matrix, *args[:3])):
            lanes = list(range(i * width, (i + 1) * width))
            _store(builder, start, _shuffle(builder, args[3], args[3], lanes))

    return types.void(matrix, rows, _INDEX, tile), emit


@_operation
def splat_tile(_: Any, matrix: Any, rows: Any, column: Any, width: Any) -> Any:
    """A tile whose columns are all matrix[rows, column]."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        entries = map(builder.load, _addresses(context, builder, matrix, *args[:3]))
        return _joined(builder, [_splat(builder, each, width.literal_value) for each in entries])

    return _Vector(len(rows) * width.literal_value)(matrix, rows, _INDEX, width), emit


@_operation
def repeat(_: Any, vector: Any, height: Any) -> Any:
    """A tile whose rows are all the vector."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _joined(builder, [args[0]] * height.literal_value)

    return _Vector(height.literal_value * vector.width)(vector, height), emit


@_operation
def prefetch(_: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    """Start fetching what `load` would read. It is harmless past the matrix's end."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = _address(context, builder, matrix, *args[:3])
        for offset in range(0, width.literal_value, 16):
            line = builder.bitcast(builder.gep(start, [_I64(offset)]), cgutils.voidptr_t)
            builder.call(function, [line, _I32(0), _I32(3), _I32(1)])  # Read, into L1, as data.

    return types.void(matrix, _INDEX, _INDEX, width), emit


@_operation
def splat(_: Any, value: Any, width: Any) -> Any:
    """The value in every lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _splat(builder, args[0], width.literal_value)

    return _Vector(width.literal_value)(types.float32, width), emit


@_operation
def add(_: Any, a: Any, b: Any) -> Any:
    """a + b. A series of these may be regrouped, so that they need not wait for each other."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["reassoc", "nsz"])

    return a(a, b), emit


@_operation
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, in one instruction where the CPU has it."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return a(a, b, c), emit


@_operation
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value, width = args[0], vector.width
        while width := width // 2:
            halves = (list(range(start, start + width)) for start in (0, width))
            value = builder.fadd(*(_shuffle(builder, value, value, half) for half in halves))
        return builder.extract_element(value, _I32(0))

    return types.float32(vector), emit


@_operation
def where_positive(_: Any, gate: Any, vector: Any) -> Any:
    """The vector, zeroed where the gate is 0 or less. A NaN passes, so that it gets noticed."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zero = ir.Constant(args[0].type, None)
        return builder.select(builder.fcmp_unordered(">", args[0], zero), args[1], zero)

    return vector(gate, vector), emit


@_operation
def nonzero_bits(_: Any, vector: Any) -> Any:
    """For up to 64 lanes, an integer whose bit k is set where lane k is not zero."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zero = ir.Constant(args[0].type, None)
        lanes = builder.fcmp_unordered("!=", args[0], zero)
        return builder.zext(builder.bitcast(lanes, ir.IntType(vector.width)), _I64)

    return types.int64(vector), emit


@_operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@_operation
def transpose_block(_: Any, source: Any, row: Any, column: Any, target: Any) -> Any:
    """Write the 8×8 block at source[row, column], transposed, to target[column, row]."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def address(kind: Any, matrix: Any, row: Any, offset: int, column: Any) -> Any:
            return _address(context, builder, kind, matrix, builder.add(row, _I64(offset)), column)

        rows = [_load(builder, address(source, args[0], args[1], i, args[2]), 8) for i in range(8)]
        for size in (1, 2, 4):  # Swap the off-diagonal blocks of each size.
            upper = [8 + lane - size if lane & size else lane for lane in range(8)]
            lower = [lane + size for lane in upper]
            for i in (i for i in range(8) if not i & size):
                pair = rows[i], rows[i + size]
                rows[i], rows[i + size] = (_shuffle(builder, *pair, x) for x in (upper, lower))
        for i in range(8):
            _store(builder, address(target, args[3], args[2], i, args[1]), rows[i])

    return types.void(source, _INDEX, _INDEX, target), emit


@_operation
def call(_: Any, function: Any, argument: Any) -> Any:
    """Call the C function `void f(void *)` at one address with another."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t]).as_pointer()
        given = builder.inttoptr(args[1], cgutils.voidptr_t)
        builder.call(builder.inttoptr(args[0], kind), [given])

    return types.void(types.int64, types.int64), emit


@_operation
def stack_matrix(_: Any, dtype: Any, rows: Any, columns: Any) -> Any:
    """An uninitialised matrix on the stack, at the start of a cache line."""
    kind = types.Array(dtype.dtype, 2, "C")
    height, width, item = rows.literal_value, columns.literal_value, dtype.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(context.get_data_type(dtype.dtype), size=height * width)
        memory.align = 64
        matrix = context.make_array(kind)(context, builder)
        shape, strides = [_I64(height), _I64(width)], [_I64(width * item), _I64(item)]
        context.populate_array(
            matrix, data=memory, shape=shape, strides=strides, itemsize=item, meminfo=None
        )
        return matrix._getvalue()

    return kind(dtype, rows, columns), emit
