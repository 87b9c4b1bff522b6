"""Finding the action mask that an environment gives with an observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.faults import BrokenContract, users_code
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.envs.spaces.leaves import SpaceMismatch
from sac_cli.envs.spaces.masks import MASK, read_mask


class MaskReader:
    """Looks in `info`, then in the observation, and then for sb3-contrib's `action_masks()`."""

    def __init__(self, env: Any, actions: ActionSpec) -> None:
        self._env, self.actions = env, actions
        self._has_method = env.has_wrapper_attr("action_masks")
        self._all_allowed = np.ones(actions.choices, bool)
        self.has_found_one = False

    def read(self, observation: Any, info: Mapping[str, Any]) -> NDArray[np.bool_]:
        """Whether each choice is allowed."""
        mask = info.get(MASK)
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(MASK)
        if mask is None and self._has_method:
            with users_code("in action_masks"):
                mask = self._env.get_wrapper_attr("action_masks")()
        if mask is None:
            return self._all_allowed
        self.has_found_one = True
        try:
            return read_mask(self.actions, mask)
        except SpaceMismatch as error:
            raise BrokenContract(f"The environment's {error}. Change its mask.") from None
