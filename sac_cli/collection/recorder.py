"""Keeping the episodes of an evaluation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sac_cli.collection.collector import Turn
from sac_cli.collection.evaluation import Watcher
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.spaces.masks import MASK
from sac_cli.envs.trajectory import Recorded, is_storable_key


class Recorder(Watcher):
    def __init__(self, env: Adapter, keep: Callable[[Recorded], None]) -> None:
        self._env, self._keep = env, keep

    def began(self) -> None:
        self._observations, self._masks = [self._env.own_observation()], [self._env.mask]
        self._turns: list[Turn] = []
        self._infos: list[dict[str, Any]] = []

    def stepped(self, turn: Turn) -> None:
        self._turns.append(turn)
        self._observations.append(self._env.own_observation())
        self._masks.append(self._env.mask)
        self._infos.append(_numbers(self._env.info))

    def ended(self, seed: int) -> None:
        turns, infos = self._turns, self._infos
        in_every_step = _stacked([infos[0], *infos])  # The first stands in for the reset's.
        if self._env.has_given_a_mask:
            in_every_step[MASK] = np.array(self._masks, np.int8)
        actions = [self._env.spaces.action.scale(turn.actions[0]) for turn in turns]
        rewards, last = [turn.outcomes[0].reward for turn in turns], turns[-1].outcomes[0]
        self._keep(
            Recorded(seed, self._observations, actions, rewards, last.terminated, in_every_step)
        )


def _numbers(info: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of its numbers and arrays, nested as they are."""
    found: dict[str, Any] = {}
    for key, value in info.items():
        if isinstance(value, Mapping):
            found[key] = _numbers(value)
        elif isinstance(value, int | float | np.generic | np.ndarray):
            array = np.array(value)
            if array.dtype.kind in "biuf" and array.size:
                found[key] = array
    return {key: value for key, value in found.items() if is_storable_key(key)}


def _stacked(infos: list[dict[str, Any]]) -> dict[str, Any]:
    """The entries that all have in one shape, each with a row for each."""
    stacked: dict[str, Any] = {}
    for key, first in infos[0].items():
        values = [info.get(key) for info in infos]
        if all(isinstance(value, dict) for value in values):
            if inner := _stacked([info[key] for info in infos]):
                stacked[key] = inner
        elif all(isinstance(v, np.ndarray) and v.shape == np.shape(first) for v in values):
            stacked[key] = np.array(values)
    return stacked
