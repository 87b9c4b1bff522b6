"""Scripted controllers, whose episodes serve as demonstrations in docs/results.md."""

from typing import Any

import numpy as np


def through_the_gates(observation: Any) -> Any:
    """For `tasks.Gates`. It slows down while it is not in line with the next gate."""
    x, _, _, climb, *gates = observation
    error = gates[min(int(x), 2)]
    return np.clip([1 - 2 * abs(error), 8 * error - 15 * climb], [0.2, -1], 1)


def pick_and_place(observation: Any) -> Any:
    """For FetchPickAndPlace: above the block, down, close the fingers, and to the goal."""
    state, goal = observation["observation"], observation["desired_goal"]
    gripper, block, opening = state[:3], state[3:6], state[9:11].sum()
    way = block - gripper
    if np.linalg.norm(way) < 0.02 and opening < 0.06:
        way, fingers = goal - block, -1
    elif np.linalg.norm(way[:2]) > 0.015:
        way, fingers = way + np.array([0, 0, 0.05]), 1
    else:
        fingers = 1 if np.linalg.norm(way) > 0.015 else -1
    return np.clip([*(10 * way), fingers], -1, 1)


class Assemble:
    """Meta-World's own script for its task `assembly-v3`."""

    def __init__(self) -> None:
        from metaworld.policies import SawyerAssemblyV3Policy

        self._script = SawyerAssemblyV3Policy()

    def __call__(self, observation: Any) -> Any:
        return self._script.get_action(observation.copy())
