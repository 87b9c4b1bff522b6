"""Finding out whether two instances of an environment move one simulator."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress

from sac_cli.envs.adapter import Adapter
from sac_cli.envs.checksums import checksum
from sac_cli.envs.digests import pickled_digest
from sac_cli.envs.layers import users_classes
from sac_cli.errors import EnvError

_STEPS = 3  # Before the other's turn and after it. The other takes one, so they then differ.


def share_a_simulator(probe: Adapter, use_the_other: Callable[[], None]) -> bool | None:
    """Whether using the other changes what `probe` sees. None if that never repeats anyway.

    The other is used exactly once, whatever happens, so the question does not change its run.
    """
    alone, disturbed = _trace(probe), _trace(probe, use_the_other)
    if alone is None or len(alone) <= _STEPS:  # It failed, or its episodes are too short to tell.
        return None
    if disturbed == alone:
        return False
    return True if _trace(probe) == alone else None


def _trace(env: Adapter, meanwhile: Callable[[], None] = lambda: None) -> list[int] | None:
    """None if the environment raises. The other's check will put that into words."""
    trace = None
    with suppress(EnvError):
        env.rewind()
        trace = [checksum(env.reset(0)), *_steps(env)]
    meanwhile()
    if trace is None or len(trace) <= _STEPS:
        return trace
    with suppress(EnvError):
        return trace + _steps(env)
    return None


def _steps(env: Adapter) -> list[int]:
    """The checksums of a few steps, without the one that ends the episode."""
    trace = []
    for _ in range(_STEPS):
        outcome = env.step(env.gentle_action())
        if outcome.episode:
            break
        trace.append(checksum(outcome.observation, outcome.reward))
    return trace


def python_state(env: Adapter) -> list[bytes | None]:
    """The data on the user's classes and in their modules, which all instances have in common."""
    classes = users_classes(env.env)
    # A script's globals may be anything, however large, and hold the run's own objects too.
    modules = [sys.modules.get(k.__module__) for k in classes if k.__module__ != "__main__"]
    found = []
    for holder in (*classes, *filter(None, modules)):
        for name, value in list(vars(holder).items()):
            if not (name.startswith("__") or callable(value) or inspect.ismodule(value)):
                found.append(pickled_digest(value))
    return found
