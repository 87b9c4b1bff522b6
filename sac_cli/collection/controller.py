"""The user's own controller as an actor."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from sac_cli.collection.actors import Actor
from sac_cli.envs import ids
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.faults import users_code
from sac_cli.envs.importing import definitions
from sac_cli.envs.spaces.leaves import SpaceMismatch
from sac_cli.errors import EnvError, UsageError
from sac_cli.state import Array, Observation


class Controller:
    """A function from the environment's observation to its action, or a class of such objects.

    Each episode starts afresh: an object with `reset()` is told, a class is instantiated again, and
    for anything else its file is run again. From an installed module it can only be copied.
    """

    def __init__(self, name: str) -> None:
        self._name, self._is_in_a_file = name.rpartition(":")[2], bool(ids.file_and_name(name))
        self._definitions = definitions(name, "controller")
        self._loaded, self._is_used = next(self._definitions), False
        self.was_clipped = False

    def _for_an_episode(self) -> Callable[[Any], Any]:
        control, was_used, self._is_used = self._loaded, self._is_used, True
        with users_code("at the start of an episode", who="The controller"):
            if inspect.isclass(control):
                control = control()
            elif not hasattr(control, "reset") and was_used and self._is_in_a_file:
                control = next(self._definitions)
            elif not hasattr(control, "reset") and not self._is_in_a_file:
                control = copy.deepcopy(control)
            if hasattr(control, "reset"):
                control.reset()
        if not callable(control):
            raise UsageError(f"{self._name} needs a method __call__(self, observation).")
        return control  # type: ignore[no-any-return]

    def actor(self, env: Adapter) -> Actor:
        """For one episode."""
        control, space = self._for_an_episode(), env.spaces.action

        def act(_: Observation) -> Array:
            with users_code("in a step", who="The controller"):
                answer = control(env.own_observation())
            try:
                action = space.unscale(answer, batch=1)
            except SpaceMismatch as error:
                raise EnvError(
                    f"The controller returned {answer!r}, but {error}. It must return an action "
                    f"in {env.env.action_space}."
                ) from None
            self.was_clipped |= bool(space.is_outside(answer, batch=1)[0])
            return action

        return act
