"""A gantry crane: bring the hanging load over a target, and leave it still.

Nothing here knows of sac-cli. docs/own-environment.md trains a controller for it.
"""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

GRAVITY, TIME_STEP, EPISODE_STEPS = 9.81, 0.05, 120


class Crane(gym.Env[dict[str, np.ndarray], np.ndarray]):
    def __init__(self, mass: float = 1.0, rope: float = 0.8) -> None:
        """The trolley's mass in kg, and the rope's length in m. The load is light."""
        self.mass, self.rope = mass, rope
        self.action_space = spaces.Box(-4.0, 4.0, (1,))  # The force on the trolley, in N.
        self.observation_space = spaces.Dict(
            {
                "load": spaces.Box(-np.inf, np.inf, (2,)),  # The rope's angle, and its rate.
                "trolley": spaces.Box(-np.inf, np.inf, (2,)),  # Offset from the target, and speed.
            }
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        self.offset = self.np_random.uniform(-2, 2)
        self.angle = self.np_random.uniform(-0.2, 0.2)
        self.speed = self.rate = 0.0
        self.steps = 0
        return self._observation(), {}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        acceleration = (float(action[0]) - self.speed) / self.mass  # With some friction.
        pull = GRAVITY * math.sin(self.angle) + acceleration * math.cos(self.angle)
        self.speed += TIME_STEP * acceleration
        self.rate -= TIME_STEP * pull / self.rope
        self.offset += TIME_STEP * self.speed
        self.angle = math.remainder(self.angle + TIME_STEP * self.rate, math.tau)
        self.steps += 1

        distance, swing = abs(self.offset), abs(self.angle) + 0.3 * abs(self.rate)
        info = {"is_success": distance < 0.1 and swing < 0.05, "swing": swing}
        return self._observation(), -distance - swing, False, self.steps >= EPISODE_STEPS, info

    def _observation(self) -> dict[str, np.ndarray]:
        return {
            "load": np.array([self.angle, self.rate]),
            "trolley": np.array([self.offset, self.speed]),
        }
