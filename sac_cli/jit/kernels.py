"""Kernels: functions compiled behind one C signature, so that a list of them can run as one call.

That signature is `void kernel(int64 *words)`. The words are the arguments in order: an array's
address and shape, an integer, or a float32's bits. A kernel allocates nothing and raises nothing.
The plain functions that it calls are compiled into it.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from sac_cli.jit import machine
from sac_cli.jit.cache import through_cache

if TYPE_CHECKING:
    from sac_cli.jit import vectors as vectors
else:  # That module needs Numba, so the compiler puts it in this one's place.
    vectors = ModuleType("vectors")

Kind = tuple[str, int]  # A type, and the dimensions of an array in C order, or 0 for a number.

MATRIX, ROW, DOUBLES = ("float32", 2), ("float32", 1), ("float64", 1)
FLOAT, INT, WORDS = ("float32", 0), ("int64", 0), ("int64", 2)


def kind_of(argument: Any) -> Kind:
    if isinstance(argument, np.ndarray):
        assert argument.flags.c_contiguous
        return argument.dtype.name, argument.ndim
    return FLOAT if isinstance(argument, float) else INT


class Kernel:
    """It is compiled, or loaded from the cache, when it is first put into a plan."""

    def __init__(
        self, function: Callable[..., None], kinds: Sequence[Kind], regroup_sums: bool = False
    ) -> None:
        self.function, self._kinds, self._regroup_sums = function, kinds, regroup_sums

    def words(self, arguments: Sequence[Any]) -> list[int]:
        words = []
        for argument, kind in zip(arguments, self._kinds, strict=True):
            if kind in (FLOAT, INT):
                words.append(
                    int(np.float32(argument).view(np.int32) if kind == FLOAT else argument)
                )
            else:
                assert kind_of(argument) == kind, f"{self.function.__name__} takes {kind}"
                words += [argument.ctypes.data, *argument.shape]
        return words

    @cached_property
    def address(self) -> int:
        def compile() -> bytes:
            from sac_cli.jit.compiler import object_code

            return object_code(self.function, self._kinds, self._regroup_sums)

        identity = _identity(self.function), self._kinds, self._regroup_sums
        return machine.load(through_cache(self.function.__name__, identity, compile))


def _identity(function: Callable[..., Any]) -> object:
    """Its instructions, and the constants and functions that they name."""
    code, cells = function.__code__, function.__closure__ or ()
    named = [*map(function.__globals__.get, code.co_names), *(c.cell_contents for c in cells)]
    values = [
        _identity(v) if inspect.isfunction(v) else v for v in named if not inspect.ismodule(v)
    ]
    return code.co_code, code.co_consts, code.co_names, values


def kernel(*kinds: Kind, regroup_sums: bool = False) -> Callable[[Callable[..., None]], Kernel]:
    """`regroup_sums` lets a loop add in another order, a vector at a time. NaNs still pass."""
    return lambda function: Kernel(function, kinds, regroup_sums)
