"""Building the entries of `env.wrappers`, which are written as for Hydra's `instantiate`."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym

from sac_cli.config.rules import RECURSIVE, TARGET, Wrapper
from sac_cli.envs import ids
from sac_cli.envs.faults import users_code
from sac_cli.envs.importing import definitions, import_file
from sac_cli.envs.repeat import RepeatAction
from sac_cli.errors import UsageError, did_you_mean

Env = gym.Env[Any, Any]

_PARTIAL, _POSITIONAL = "_partial_", "_args_"
# `_convert_` needs nothing done, since arguments are plain lists and dicts here.
_HYDRAS_KEYS = (TARGET, RECURSIVE, _PARTIAL, _POSITIONAL, "_convert_")


def wrapper_maker(entry: Wrapper, env_id: str) -> Callable[[Env], Env]:
    """Imports what the entry names. It lacks the environment, whether or not it is `_partial_`."""
    entry = entry if isinstance(entry, Mapping) else {TARGET: entry}
    name, call = entry[TARGET], _as_call(entry, env_id)
    signature = inspect.signature(call.func)
    try:
        signature.bind(None, *call.args, **call.keywords)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[1:]) or "none"
        raise UsageError(
            f"{name} in env.wrappers: {error}. Its arguments are: {known}. Write it as "
            f"{{{TARGET}: {name}, ARGUMENT: VALUE}}."
        ) from None

    def wrap(env: Env) -> Env:
        with users_code("while it was being made", f"The wrapper {name}"):
            wrapped = call.func(env, *call.args, **call.keywords)
        if not isinstance(wrapped, gym.Env):
            raise UsageError(f"{name} in env.wrappers must give a gymnasium.Env.")
        return wrapped

    return wrap


def _as_call(entry: Mapping[str, Any], env_id: str) -> partial[Any]:
    """The entry's target with its arguments, of which those with a target of theirs are built."""
    positional = entry.get(_POSITIONAL, [])
    keywords = {key: value for key, value in entry.items() if key not in _HYDRAS_KEYS}
    if entry.get(RECURSIVE, True):
        positional, keywords = _built(positional, env_id), _built(keywords, env_id)
    if not callable(target := _find(entry[TARGET], env_id)):
        raise UsageError(f"{entry[TARGET]} in env.wrappers must be a class or a function.")
    return partial(target, *positional, **keywords)


def _built(value: Any, env_id: str) -> Any:
    if isinstance(value, list):
        return [_built(item, env_id) for item in value]
    if not isinstance(value, dict):
        return value
    if not isinstance(value.get(TARGET), str):
        return {key: _built(item, env_id) for key, item in value.items()}
    call = _as_call(value, env_id)
    with users_code("while it was being made", f"{value[TARGET]} in env.wrappers"):
        return call if value.get(_PARTIAL) else call()


def _find(name: str, env_id: str) -> Any:
    if ids.is_gymnasiums_wrapper(name):
        known = [each for each in gym.wrappers.__all__ if each[0].isupper()]
        if (short := name.rpartition(".")[2]) == "RepeatAction":
            return RepeatAction  # Gymnasium's repeats an action that a mask has ruled out.
        if short not in known:
            raise UsageError(
                f"Gymnasium has no wrapper {short}.{did_you_mean(short, known)} For another, "
                "write module.Class or file.py:Class in env.wrappers."
            )
        return getattr(gym.wrappers, short)
    ours, theirs = ids.file_and_name(name), ids.file_and_name(env_id)
    if ours and theirs and ours[0] == theirs[0] and hasattr(import_file(ours[0]), ours[1]):
        return getattr(import_file(ours[0]), ours[1])  # The file has run once already.
    named = name if ":" in name or name.endswith(".py") else ":".join(name.rsplit(".", 1))
    return next(definitions(named, "env.wrappers"))
