"""The last steps of the episodes in progress, for a policy that acts on a history."""

from collections.abc import Sequence

import numpy as np

from sac_cli.agent.layout import Layout
from sac_cli.state import Array, Observation, State


class History:
    """Before an episode's start, its first observation stands in, and actions of all zeros."""

    def __init__(self, layout: Layout, copies: int) -> None:
        self._layout, earlier = layout, layout.history - 1
        self._observations = np.zeros((copies, earlier, layout.spaces.size))
        self._actions = np.zeros((copies, earlier, layout.spaces.action.size), np.float32)
        self._at_start = np.ones(copies, bool)

    def __len__(self) -> int:
        return len(self._at_start)

    def rows(self, observations: Observation) -> Observation:
        """With each copy's present observation, which is not yet remembered."""
        if self._layout.history == 1:
            return observations
        pieces = self._earlier(observations), observations, self._actions
        joined: Observation = np.hstack([each.reshape(len(self), -1) for each in pieces])
        return joined.take(self._layout.sources, axis=1)

    def add(self, observations: Observation, actions: Array, ended: Sequence[int] = ()) -> None:
        if self._layout.history > 1:
            self._observations = np.hstack([self._earlier(observations), observations[:, None]])[
                :, 1:
            ]
            self._actions = np.hstack([self._actions, actions[:, None]])[:, 1:]
            self._at_start[:] = False
            self.forget(ended)

    def forget(self, copies: Sequence[int]) -> None:
        for copy in copies:
            self._at_start[copy], self._actions[copy] = True, 0

    def _earlier(self, observations: Observation) -> Observation:
        return np.where(self._at_start[:, None, None], observations[:, None], self._observations)

    def state(self) -> State:
        held = {"observations": self._observations, "actions": self._actions.copy()}
        return {} if self._layout.history == 1 else held | {"at_start": self._at_start.copy()}

    def load_state(self, state: State) -> None:
        if state:
            self._observations, self._actions = state["observations"], state["actions"].copy()
            self._at_start = state["at_start"].copy()
