"""Telling what went wrong in the user's environment."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from sac_cli.errors import EnvError, UsageError

GYMNASIUM_API = (
    "In Gymnasium it derives from gymnasium.Env, reset(self, *, seed=None, options=None) returns "
    "(observation, info), and step returns (observation, reward, terminated, truncated, info)."
)
OLD_API = "The environment follows the old Gym API: {}. " + GYMNASIUM_API


class BrokenContract(EnvError):
    """The environment does not do what Gymnasium's API, or its own spaces, say."""


def crash(error: BaseException, when: str, who: str = "The environment") -> EnvError:
    """The user's exception with its traceback as text, which can cross between processes."""
    frames = error.__traceback__
    while frames and frames.tb_next and _is_ours(frames.tb_frame.f_globals.get("__name__", "")):
        frames = frames.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    message = f"{who} raised {type(error).__name__} {when}: {error}\n\n{trace}\n"
    return EnvError(message)


def _is_ours(module: str) -> bool:
    return module.startswith(("sac_cli.", "contextlib", "importlib", "gymnasium.wrappers.common"))


@contextmanager
def users_code(when: str, who: str = "The environment") -> Iterator[None]:
    try:
        yield
    except (UsageError, EnvError):
        raise
    except (Exception, SystemExit) as error:
        raise crash(error, when, who) from error
