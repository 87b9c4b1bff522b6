"""A whole episode, as it is recorded or learned from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.state import Array, Observation


@dataclass(frozen=True)
class Trajectory:
    observations: Observation  # (steps + 1, observation size)
    actions: Array  # (steps, action size), in [-1, 1]
    rewards: NDArray[np.float64]
    terminated: bool  # Else it timed out, or was cut off.
    infos: dict[str, NDArray[Any]]  # Each entry that all steps have, with a row for each.


def digest(episodes: Sequence[Trajectory]) -> str:
    """Tells datasets apart by what is learned from them."""
    total = hashlib.sha256()
    for episode in episodes:
        for values in (episode.observations, episode.actions, episode.rewards):
            total.update(values.tobytes())
        total.update(bytes([episode.terminated]))
    return total.hexdigest()[:12]
