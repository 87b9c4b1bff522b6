"""A whole episode, as it is recorded and as it is learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.episodes import success_after
from sac_cli.state import Array, Observation


def is_storable_key(key: object) -> bool:
    """Whether a dataset can hold it. In HDF5 a slash parts the levels of a name."""
    return isinstance(key, str) and "/" not in key and key not in ("", ".")


@dataclass(frozen=True)
class Recorded:
    """In the environment's own terms."""

    seed: int
    observations: list[Any]
    actions: list[Any]
    rewards: list[float]
    terminated: bool
    infos: dict[str, Any]  # Nested as `info` is. An array has a row for the reset and each step.


@dataclass(frozen=True)
class Trajectory:
    observations: Observation  # Flat, and one more than there are steps.
    actions: Array  # As the agent gives them.
    rewards: NDArray[np.float64]
    terminated: bool  # Else it timed out, or was cut off.
    infos: dict[str, NDArray[Any]]  # Each entry that all steps have, with a row for each.

    @property
    def success(self) -> bool | None:
        told = {key: self.infos[key] for key in self.infos.keys() & {"is_success", "success"}}
        success = None
        for values in zip(*told.values(), strict=True):
            success = success_after(dict(zip(told, values, strict=True)), success)
        return success
