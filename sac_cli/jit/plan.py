"""Running a fixed list of kernel calls as one call.

With small networks an update is 70 kernels of a few microseconds each, and going back to Python
between them would cost a tenth of the step.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np

from sac_cli.jit.kernels import WORDS, Kernel, Kind, kernel, kind_of, vectors


class Plan:
    """Calls written down in named sections. Their arrays may change, but must not move."""

    def __init__(self) -> None:
        self.sections: dict[str, list[tuple[Kernel, tuple[Any, ...]]]] = {}
        self._current = ""

    def section(self, name: str) -> Self:
        self._current = name
        self.sections.setdefault(name, [])
        return self

    def call(self, kernel: Kernel, *arguments: Any) -> None:
        self.sections.setdefault(self._current, []).append((kernel, arguments))

    def bind(self, function: Callable[..., None], *arguments: Any) -> None:
        """A call of a plain function, compiled for the types of these arguments."""
        self.call(_kernel_for(function, *map(kind_of, arguments)), *arguments)

    def compile(self, *names: str) -> Callable[[], None]:
        """A function that runs these sections, or all of them, without the GIL."""
        calls = [each for name in names or self.sections for each in self.sections[name]]
        words = [np.array(kernel.words(arguments), np.int64) for kernel, arguments in calls]
        pairs = zip(calls, words, strict=True)
        table = np.array([(k.address, w.ctypes.data) for (k, _), w in pairs], np.int64)
        argument = (ctypes.c_int64 * 3)(*_run.words([table.reshape(-1, 2)]))
        address = ctypes.addressof(argument)
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_run.address)

        def run(_kept_alive: object = (calls, words, table, argument)) -> None:
            function(address)

        return run


def bound(function: Callable[..., None], *arguments: Any) -> Callable[[], None]:
    """A plan of one call."""
    plan = Plan()
    plan.bind(function, *arguments)
    return plan.compile()


@cache
def _kernel_for(function: Callable[..., None], *kinds: Kind) -> Kernel:
    return kernel(*kinds)(function)


@kernel(WORDS)
def _run(table: np.ndarray) -> None:
    for i in range(len(table)):
        vectors.call(table[i, 0], table[i, 1])
