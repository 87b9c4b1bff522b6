"""Kernels: functions compiled behind one C signature, so that a list of them can run as one call.

That signature is `void kernel(int64 *words)`. The words are the arguments in order: an array's
address and shape, an integer, or a float32's bits.
"""

import inspect
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from sac_cli.jit.cache import through_cache

F = TypeVar("F", bound=Callable[..., Any])

MATRIX, ROW, DOUBLES = types.float32[:, ::1], types.float32[::1], types.float64[::1]
FLOAT, INT, WORDS = types.float32, types.int64, types.int64[:, ::1]

# Kernels allocate nothing, so they need no reference counts, and they leave the GIL to others.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}
_SIGNATURE = types.void(types.CPointer(types.int64))


class Kernel:
    """It is compiled, or loaded from the cache, when it is first put into a plan."""

    def __init__(self, function: Callable[..., None], kinds: Sequence[Any], options: Any) -> None:
        self._function, self._kinds, self._options = function, kinds, options

    def words(self, arguments: Sequence[Any]) -> list[int]:
        words = []
        for argument, kind in zip(arguments, self._kinds, strict=True):
            if isinstance(kind, types.Array):
                assert numba.typeof(argument) == kind, f"{self._function.__name__} takes {kind}"
                words += [argument.ctypes.data, *argument.shape]
            else:
                words.append(
                    int(np.float32(argument).view(np.int32) if kind == FLOAT else argument)
                )
        return words

    @cached_property
    def compiled(self) -> Any:
        function = self._function
        constants = inspect.getclosurevars(function).nonlocals.values()
        # A function may be compiled for several types, or with several constants.
        variant = zlib.crc32(repr((self._kinds, *constants)).encode())
        name = f"{function.__module__.rpartition('.')[2]}_{function.__name__}_{variant:08x}"
        # Numba caches by name, and could not find a closure over these two again.
        scope = {"__name__": __name__, "_arguments": _unpacker(self._kinds)}
        scope["_kernel"] = numba.njit(**self._options)(function)
        entry = FunctionType(_entry.__code__, scope, name)
        entry.__qualname__ = name
        return through_cache(
            name, lambda c: numba.cfunc(_SIGNATURE, cache=c, **self._options)(entry)
        )


def _entry(words: Any) -> None:
    _kernel(*_arguments(words))  # type: ignore[name-defined]  # noqa: F821


def _unpacker(kinds: Sequence[Any]) -> Any:
    result = types.Tuple(kinds)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        word = ir.IntType(64)
        words = (builder.load(builder.gep(args[0], [word(index)])) for index in range(100))
        values = []
        for kind in kinds:
            value = next(words)
            if kind == FLOAT:
                value = builder.bitcast(builder.trunc(value, ir.IntType(32)), ir.FloatType())
            elif kind != INT:
                array = context.make_array(kind)(context, builder)
                item = np.dtype(str(kind.dtype)).itemsize
                shape = [next(words) for _ in range(kind.ndim)]
                strides = [word(item)]
                for size in reversed(shape[1:]):
                    strides.insert(0, builder.mul(size, strides[0]))
                data = builder.inttoptr(value, array.data.type)
                context.populate_array(
                    array, data=data, shape=shape, strides=strides, itemsize=item, meminfo=None
                )
                value = array._getvalue()
            values.append(value)
        return context.make_tuple(builder, result, values)

    return extending.intrinsic(lambda _, words: (result(words), emit))


def kernel(*kinds: Any, regroup_sums: bool = False) -> Callable[[Callable[..., None]], Kernel]:
    """`regroup_sums` lets a loop add in another order, a vector at a time. NaNs still pass."""
    options = _OPTIONS | {"fastmath": {"reassoc", "nsz"} if regroup_sums else False}
    return lambda function: Kernel(function, kinds, options)


def helper(function: F) -> F:
    """A function that only kernels call, compiled into each of them."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))
