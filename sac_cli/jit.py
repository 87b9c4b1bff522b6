"""Compiling with Numba, once: the results are kept in the user's cache directory."""

import errno
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from llvmlite import binding
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

OPTIONS = {"nogil": True, "error_model": "numpy"}

# The source that compiled code is made from. Numba alone would notice a change only in a
# function's own file, not in what that calls.
_SOURCES = ("learners/fused/**/*.py", "learners/contract.py", "agent/weights.py", "replay/*.py")

_no_room = False


def _cpu_features() -> str:
    chosen = numba.config.CPU_FEATURES
    return str(binding.get_host_cpu_features().flatten() if chosen is None else chosen)


def vector_lanes() -> int:
    """The floats in a vector register: 16 with AVX-512, 8 with AVX, 4 with SSE or NEON."""
    features = _cpu_features().split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


@cache
def _cache_directory() -> Path:
    package = Path(__file__).parent
    files = sorted(path for pattern in _SOURCES for path in package.glob(pattern))
    sources = b"".join(map(Path.read_bytes, files))
    digest = hashlib.sha256(sources + (numba.__version__ + _cpu_features()).encode()).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("sac-cli")
    return Path(root, digest[:16])


@contextmanager
def _cache_entry(name: str) -> Iterator[Path | None]:
    """Of runs that start together one compiles while the others wait."""
    with ExitStack() as stack:
        directory = _cache_directory() / name
        try:
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
            stack.enter_context(FileLock(directory.parent / "lock"))
        except OSError:  # A read-only home, as on some clusters: compile every time.
            yield None
            return
        stack.callback(setattr, numba.config, "CACHE_DIR", numba.config.CACHE_DIR)
        numba.config.CACHE_DIR = str(directory)
        yield directory


def through_cache(name: str, compile: Callable[[bool], T]) -> T:
    """`compile` is told whether to cache. A damaged entry is replaced, a full disk done without."""
    global _no_room
    with _cache_entry(name) as directory:
        for _ in range(2):
            if directory is None or _no_room:
                break
            try:
                return compile(True)
            except Exception as error:  # Unpickling a cut file raises all kinds.
                _no_room = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
                shutil.rmtree(directory, ignore_errors=True)
    return compile(False)


def compiled_for(function: F, *examples: Any) -> F:
    """The function, compiled for arguments of the types that these have."""
    return cast(F, _compiled(function, tuple(map(numba.typeof, examples))))


@cache
def _compiled(function: Callable[..., Any], types: tuple[Any, ...]) -> Any:
    def compile(cached: bool) -> Any:
        return numba.njit([types], cache=cached, **OPTIONS)(function)

    return through_cache(f"{function.__module__}.{function.__name__}", compile)
