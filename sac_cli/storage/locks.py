"""Locks between processes, also on file systems that have none, as Lustre and NFS may."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from sac_cli.errors import UsageError


@contextmanager
def locked(file: Path, seconds: float = 0) -> Iterator[None]:
    """The system lets go if this process dies. Without its help, a file stands for the lock, and
    one that a dead process has left is known as such only on the same machine."""
    with ExitStack() as held:
        try:
            try:
                held.enter_context(FileLock(file, timeout=seconds))  # It sees to ENOSYS itself.
            except OSError as error:
                if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                    raise
                held.enter_context(SoftFileLock(f"{file}.held", timeout=seconds))
        except Timeout as error:
            raise UsageError(
                f"{file.parent} is in use by another process. Wait for it to end, or stop it "
                f"first. If that was on another machine and has died, delete {error.lock_file}."
            ) from None
        except OSError as error:
            raise UsageError(f"Cannot write in {file.parent}: {error.strerror}.") from None
        yield
