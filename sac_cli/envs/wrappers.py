"""What `env.action_repeat` and `env.wrappers` put around an environment."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from sac_cli.config.rules import TARGET, Wrapper
from sac_cli.envs import ids
from sac_cli.envs.faults import users_code
from sac_cli.envs.importing import definitions, import_file
from sac_cli.errors import UsageError, did_you_mean

Env = gym.Env[Any, Any]

STEP_INFOS = "step_infos"  # Of the simulator's steps within one action.


class RepeatAction(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, times: int) -> None:
        super().__init__(env)
        self._times = times

    def step(self, action: Any) -> Any:
        total: Any = 0.0
        infos = []
        for _ in range(self._times):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total = total + reward
            infos.append(dict(info or {}))
            if terminated or truncated:
                break
        succeeded = [each["success"] for each in infos if np.all(each.get("success", 0) == 1)]
        merged = infos[-1] | {STEP_INFOS: infos} | ({"success": succeeded[0]} if succeeded else {})
        return observation, total, terminated, truncated, merged


def wrapper_maker(entry: Wrapper, env_id: str) -> Callable[[Env], Env]:
    """Imports what the entry names."""
    arguments = dict(entry) if isinstance(entry, Mapping) else {TARGET: entry}
    name = arguments.pop(TARGET)
    function = _find(name, env_id)
    try:
        inspect.signature(function).bind(None, **arguments)
    except TypeError as error:
        known = ", ".join(list(inspect.signature(function).parameters)[1:]) or "none"
        raise UsageError(
            f"{name} in env.wrappers: {error}. Its arguments are: {known}. Write it as "
            f"{{{TARGET}: {name}, ARGUMENT: VALUE}}."
        ) from None

    def wrap(env: Env) -> Env:
        with users_code("while it was being made", f"The wrapper {name}"):
            wrapped = function(env, **arguments)
        if not isinstance(wrapped, gym.Env):
            raise UsageError(f"{name} in env.wrappers must give a gymnasium.Env.")
        return wrapped

    return wrap


def _find(name: str, env_id: str) -> Any:
    if ids.is_gymnasiums_wrapper(name):
        known = [each for each in gym.wrappers.__all__ if each[0].isupper()]
        if (short := name.rpartition(".")[2]) not in known:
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
