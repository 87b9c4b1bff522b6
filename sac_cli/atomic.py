"""Writing files so that a crash at any moment leaves either the old one or the new one."""

import errno
import os
import time
from pathlib import Path

_SECONDS_FOR_A_SCANNER = 30


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def rename(source: Path, path: Path) -> None:
    """Windows refuses while a virus scanner or a sync client looks at either file."""
    deadline = time.monotonic() + _SECONDS_FOR_A_SCANNER
    while True:
        try:
            source.replace(path)
            break
        except PermissionError as error:
            if time.monotonic() > deadline:
                reason = f"{error.strerror}, perhaps since another program has {path.name} open"
                raise PermissionError(error.errno, reason) from None
            time.sleep(0.05)
    if os.name == "posix":  # The new name survives a power cut only once its directory is synced.
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some shared folders cannot.
                raise
        finally:
            os.close(directory)
