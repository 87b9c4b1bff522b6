"""`env.action_repeat`: holding each action for several steps of the simulator."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from sac_cli.envs.describe import describe_actions
from sac_cli.envs.faults import BrokenContract
from sac_cli.envs.masks import MaskReader
from sac_cli.errors import UsageError

STEP_INFOS = "step_infos"  # The key in `info` of the infos of all steps within one action.


class RepeatAction(gym.Wrapper[Any, Any, Any, Any]):
    """Sums the rewards. It stops early if the episode ends, or a mask rules the action out."""

    def __init__(self, env: gym.Env[Any, Any], num_repeats: int) -> None:
        super().__init__(env)
        if type(num_repeats) is not int or num_repeats < 1:
            raise UsageError(f"num_repeats is {num_repeats!r}. Give a whole number, 1 or more.")
        self._times = num_repeats
        self._masks: MaskReader | None = None
        with suppress(UsageError):  # A wrapper further out may make the actions usable.
            if (actions := describe_actions(env.action_space)).choices:
                self._masks = MaskReader(env, actions)

    @property
    def sees_masks(self) -> bool:
        return self._masks is not None and self._masks.has_found_one

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        if self._masks:
            with suppress(BrokenContract, TypeError, AttributeError):  # The adapter explains it.
                self._masks.read(*result)
        return result

    def step(self, action: Any) -> Any:
        total: Any = 0.0
        infos = []
        for _ in range(self._times):
            # A copy, since an environment may change the array that it is given.
            observation, reward, terminated, truncated, info = self.env.step(deepcopy(action))
            total = total + reward
            infos.append(_copied(info or {}))
            if terminated or truncated or self._is_ruled_out(action, observation, infos[-1]):
                break
        merged = infos[-1] | {STEP_INFOS: infos}
        if succeeded := [each["success"] for each in infos if np.all(each.get("success", 0) == 1)]:
            merged["success"] = succeeded[0]
        return observation, total, terminated, truncated, merged

    def _is_ruled_out(self, action: Any, observation: Any, info: Mapping[str, Any]) -> bool:
        if self._masks is None:
            return False
        allowed, actions = self._masks.read(observation, info), self._masks.actions
        if allowed.all():
            return False
        chosen = actions.unscale(action, batch=1)[0, actions.continuous :]
        return bool(np.any(chosen > allowed))


def _copied(value: Any) -> Any:
    """An environment may fill the same dicts and arrays again at its next step."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value
