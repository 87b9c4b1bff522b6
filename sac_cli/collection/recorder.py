"""Keeping the episodes of an evaluation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sac_cli.collection.collector import Turn
from sac_cli.collection.evaluation import Watcher
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.trajectory import Trajectory


class Recorder(Watcher):
    def __init__(self, env: Adapter, keep: Callable[[Trajectory, int], None]) -> None:
        self._env, self._keep = env, keep
        self._turns: list[Turn] = []
        self._infos: list[dict[str, np.ndarray]] = []

    def stepped(self, turn: Turn) -> None:
        self._turns.append(turn._replace(observations=turn.observations.copy()))
        self._infos.append(_numbers(self._env.info))

    def ended(self, seed: int) -> None:
        turns, infos, self._turns, self._infos = self._turns, self._infos, [], []
        last = turns[-1].outcomes[0]
        in_every_step = {
            key: np.array([info[key] for info in infos])
            for key, first in infos[0].items()
            if all(key in info and info[key].shape == first.shape for info in infos)
        }
        episode = Trajectory(
            np.vstack([*(turn.observations for turn in turns), last.observation]),
            np.vstack([turn.actions for turn in turns]),
            np.array([turn.outcomes[0].reward for turn in turns]),
            last.terminated,
            in_every_step,
        )
        self._keep(episode, seed)


def _numbers(info: Mapping[str, Any]) -> dict[str, np.ndarray]:
    arrays = {
        key: np.array(value)
        for key, value in info.items()
        if isinstance(value, int | float | np.generic | np.ndarray) and str(key).isidentifier()
    }
    return {
        key: array for key, array in arrays.items() if array.dtype.kind in "biuf" and array.size
    }
