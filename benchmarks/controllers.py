"""Scripted controllers, whose episodes serve as demonstrations in docs/results.md."""

from typing import Any

import numpy as np


def through_the_gates(observation: Any) -> Any:
    """For `tasks.Gates`. It slows down while it is not in line with the next gate."""
    x, _, _, climb, *gates = observation
    error = gates[min(int(x), 2)]
    return np.clip([1 - 2 * abs(error), 8 * error - 15 * climb], [0.2, -1], 1)


class _MetaWorldScript:
    """Meta-World's own script for one of its tasks."""

    task: str

    def __init__(self) -> None:
        from metaworld.policies import ENV_POLICY_MAP

        self._script = ENV_POLICY_MAP[self.task]()

    def __call__(self, observation: Any) -> Any:
        return self._script.get_action(observation.copy())


class PushWithStick(_MetaWorldScript):
    task = "stick-push-v3"


class Assemble(_MetaWorldScript):
    task = "assembly-v3"
