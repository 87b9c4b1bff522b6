"""Keeping compiled code in the user's cache directory."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import numba
from filelock import FileLock
from llvmlite import binding
from platformdirs import user_cache_path

from sac_cli.errors import is_disk_full

T = TypeVar("T")

# The source that compiled code is made from. Numba alone would notice a change only in a
# function's own file, not in what that calls.
_SOURCES = (
    *("jit/*.py", "learners/fused/kernels/*.py", "replay/*.py"),
    *("learners/contract.py", "agent/weights.py", "agent/normalisation.py"),
)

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
    package = Path(__file__).parent.parent
    files = sorted(path for pattern in _SOURCES for path in package.glob(pattern))
    # Numba goes by the place and the time of the file that every kernel's entry point is in.
    entry = package / "jit" / "kernels.py"
    sources = ascii((entry, entry.stat().st_mtime)).encode() + b"".join(map(Path.read_bytes, files))
    cpu = numba.config.CPU_NAME or binding.get_host_cpu_name()
    digest = hashlib.sha256(
        sources + (sys.version + numba.__version__ + cpu + _cpu_features()).encode()
    ).hexdigest()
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


def _checked(directory: Path, compile: Callable[[bool], T]) -> T:
    """LLVM would abort the process on a damaged file, so an entry has a checksum."""

    def checksum() -> bytes:
        files = sorted(directory.rglob("*.nb?"))
        return hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()

    seal = directory / "checksum"
    if seal.exists() and seal.read_bytes() == checksum():
        return compile(True)
    shutil.rmtree(directory)
    compiled = compile(True)
    with suppress(OSError):
        seal.write_bytes(checksum())
    return compiled


def through_cache(name: str, compile: Callable[[bool], T]) -> T:
    """`compile` is told whether to cache. A damaged entry is replaced, a full disk done without."""
    global _no_room
    with _cache_entry(name) as directory:
        if directory and not _no_room:
            try:
                return _checked(directory, compile)
            except OSError as error:
                _no_room = is_disk_full(error)
                shutil.rmtree(directory, ignore_errors=True)
    return compile(False)
