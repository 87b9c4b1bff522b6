"""Keeping object code in the user's cache directory. With all of it there, no run imports Numba."""

import hashlib
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from sac_cli.jit.machine import CPU, FEATURES


@cache
def _directory() -> Path:
    """One for each compiler and CPU, since a cluster's machines share a home."""
    sources = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
    setting = sys.version, sys.platform, version("numba"), CPU, FEATURES
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("sac-cli")
    return Path(root, _digest(sources + ascii(setting).encode()).hex()[:16]).expanduser()


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def through_cache(name: str, identity: object, compile: Callable[[], bytes]) -> bytes:
    """`identity` is all that the code depends on. A cache that fails is done without.

    LLVM would abort the process on a damaged file, so each begins with a checksum.
    """
    try:
        path = _directory() / f"{name}-{_digest(ascii(identity).encode()).hex()[:16]}"
    except RuntimeError:  # A container's user may have no home.
        return compile()
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == _digest(stored[32:]):
            return stored[32:]
    code, partial = compile(), path.with_suffix(f".{secrets.token_hex(8)}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(_digest(code) + code)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return code
