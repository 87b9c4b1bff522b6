"""Compiling kernels once, and keeping them in the user's cache directory."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from llvmlite import binding
from numba import types
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

MATRIX, ROW = types.float32[:, ::1], types.float32[::1]
DOUBLES, INDICES = types.float64[::1], types.int32[::1]
FLOAT, INT = types.float32, types.intp

# Kernels allocate nothing, so they need no reference counts, and they leave the GIL to others.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy"}


def _cpu_features() -> str:
    chosen = numba.config.CPU_FEATURES
    return str(binding.get_host_cpu_features().flatten() if chosen is None else chosen)


def vector_lanes() -> int:
    """The floats in a vector register: 16 with AVX-512, 8 with AVX, 4 with SSE or NEON."""
    features = _cpu_features().split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


@cache
def _cache_directory() -> Path:
    """One for each state of the source that kernels are made from.

    Numba alone would notice a change only in a kernel's own file, not in what that calls.
    """
    package = Path(__file__).parent
    constants = package.parent / "contract.py", package.parent.parent / "agent" / "weights.py"
    sources = b"".join(path.read_bytes() for path in (*sorted(package.glob("*.py")), *constants))
    digest = hashlib.sha256(sources + (numba.__version__ + _cpu_features()).encode()).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("sac-cli")
    return Path(root, digest[:16])


@contextmanager
def _cache() -> Iterator[bool]:
    """Whether there is a cache. Of runs that start together one compiles while the others wait."""
    with ExitStack() as stack:
        directory = _cache_directory()
        try:
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
            stack.enter_context(FileLock(directory / "lock"))
        except OSError:  # A read-only home, as on some clusters: compile every time.
            yield False
            return
        stack.callback(setattr, numba.config, "CACHE_DIR", numba.config.CACHE_DIR)
        numba.config.CACHE_DIR = str(directory)
        yield True


def kernel(*arguments: Any, regroup_sums: bool = False) -> Callable[[F], F]:
    """Compile a function for these argument types now, or load it from the cache.

    `regroup_sums` lets a loop add in another order, a vector at a time. NaNs still come through.
    """
    options = _OPTIONS | {"fastmath": {"reassoc", "nsz"} if regroup_sums else False}

    def compile_now(function: F) -> F:
        with _cache() as cached:
            if cached:
                with suppress(Exception):  # Whatever Numba raises, it can compile without a cache.
                    return cast(
                        F, _through_cache(numba.njit(cache=True, **options)(function), arguments)
                    )
        return cast(F, numba.njit([arguments], **options)(function))

    return compile_now


def _through_cache(dispatcher: Any, arguments: tuple[Any, ...]) -> Any:
    """A damaged entry is compiled again and replaced. One that won't write is done without."""
    try:
        dispatcher.compile(arguments)
    except Exception:
        if not dispatcher.signatures:  # It failed to load, not to save.
            dispatcher.recompile()  # Empties its index.
            with suppress(OSError):
                dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


def helper(function: F) -> F:
    """A function that only kernels call, compiled into each of them."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))
