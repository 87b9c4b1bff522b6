"""The ways a command can go wrong. Every message names the cause and the remedy."""

import difflib
import errno
from collections.abc import Iterable

_secrets: dict[str, str] = {}


def keep_secret(value: str, stand_in: str) -> None:
    """From now on no message shows this value, which an environment's own words may quote."""
    if len(value) >= 4:  # Hiding a value such as "1" would only garble them.
        _secrets.update(dict.fromkeys((value, repr(value)[1:-1]), stand_in))


def conceal(text: str) -> str:
    for value, stand_in in _secrets.items():
        text = text.replace(value, stand_in)
    return text


class _Explained(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(conceal(message))


class UsageError(_Explained):
    """A mistake in what the user asked for, found before anything began. Exit status 2."""


class RunError(_Explained):
    """Work that began and could not go on. Exit status 1."""


class EnvError(RunError):
    """The environment raised an exception or returned something unusable."""


class CallbackError(RunError):
    """A callback of `train` raised an exception."""


class DivergenceError(RunError):
    """A loss, a weight or an action stopped being finite."""


class DiskFull(RunError):
    """There is no room for a run's files."""


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_error(directory: object, error: OSError, state: str) -> RunError:
    """`state` is a sentence on what has been kept."""
    full = is_disk_full(error)
    remedy = "Free some disk space, or move the directory," if full else "Mend that"
    return (DiskFull if full else RunError)(
        f"Cannot write to {directory}: {error.strerror or error}. {state} {remedy} and resume."
    )


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or nothing if none is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return f" Did you mean {by_lower_case[matches[0]]}?" if matches else ""


def missing_extra(need: str, extra: str) -> UsageError:
    return UsageError(
        f"{need} needs the {extra} extra, which is not installed. "
        f'Install it with: pip install "sac-cli[{extra}]"'
    )
