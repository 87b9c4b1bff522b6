"""The user's own controller as an actor."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from sac_cli.collection.actors import Actor
from sac_cli.config import rules
from sac_cli.envs import ids
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.describe import unflatten
from sac_cli.envs.faults import users_code
from sac_cli.envs.importing import fresh_modules, import_module
from sac_cli.envs.spaces import untracked
from sac_cli.errors import EnvError, UsageError, did_you_mean
from sac_cli.state import Array, Observation


class Controller:
    """A function from the environment's observation to its action, or a class of such objects.

    Each episode starts afresh: an object with `reset()` is told, a class is instantiated again, and
    for anything else its file is run again. From an installed module it can only be copied.
    """

    def __init__(self, name: str) -> None:
        self._source, _, self._name = name.rpartition(":")
        located = ids.file_and_name(name)
        if not self._source or name.endswith(".py"):
            raise UsageError(f"controller={name} must name a function, as in pid.py:control.")
        self._file = located and rules.path(str(located[0])).absolute()
        if self._file and not self._file.is_file():
            raise UsageError(f"There is no file {self._file}. Check the path in controller=.")
        self._modules = fresh_modules(self._file) if self._file else None
        self._loaded, self._is_used = self._load(), False
        self.was_clipped = False

    def _load(self) -> Any:
        module = next(self._modules) if self._modules else import_module(self._source)
        if (found := getattr(module, self._name, None)) is None:
            hint = did_you_mean(self._name, vars(module)) or " Check the name after the colon."
            raise UsageError(f"{self._source} has no function or class {self._name}.{hint}")
        return found

    def _for_an_episode(self) -> Callable[[Any], Any]:
        control, was_used, self._is_used = self._loaded, self._is_used, True
        with users_code("at the start of an episode", who="The controller"):
            if inspect.isclass(control):
                control = control()
            elif not hasattr(control, "reset") and was_used and self._file:
                control = self._load()
            elif not hasattr(control, "reset") and not self._file:
                control = copy.deepcopy(control)
            if hasattr(control, "reset"):
                control.reset()
        if not callable(control):
            raise UsageError(f"{self._name} needs a method __call__(self, observation).")
        return control  # type: ignore[no-any-return]

    def actor(self, env: Adapter) -> Actor:
        """For one episode."""
        control, space = self._for_an_episode(), env.spaces.action
        low, high = np.array([space.low, space.high])

        def act(observations: Observation) -> Array:
            with users_code("in a step", who="The controller"):
                answer = control(unflatten(env.env.observation_space, observations[0]))
            try:
                action = np.asarray(untracked(answer), float).reshape(space.size)
            except (TypeError, ValueError):
                action = np.array([np.nan])
            if not np.isfinite(action).all():
                raise EnvError(
                    f"The controller returned {answer!r}. It must return an action: "
                    f"{space.size} finite number(s), from {space.low} to {space.high}."
                )
            self.was_clipped |= bool(np.any((action < low - 1e-6) | (action > high + 1e-6)))
            return space.unscale(action[None])

        return act
