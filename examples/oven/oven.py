"""An oven that must reach a set temperature and hold it. Its heating element lags behind."""

from typing import Any

import gymnasium as gym
import numpy as np

ROOM = 20.0


class Oven(gym.Env[np.ndarray, np.ndarray]):
    """Temperatures are in °C, a step is ten seconds, and the action is the share of full power."""

    def __init__(self, load: float = 1.0) -> None:
        self.load = load  # In kilograms.
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (3,))
        self.action_space = gym.spaces.Box(0.0, 1.0, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        self.wanted = self.np_random.uniform(120, 220)
        self.element = self.air = ROOM
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        flow = 0.3 * (self.element - self.air)
        self.element += 40 * float(action[0]) - flow
        self.air += (flow - 0.05 * (self.air - ROOM)) / (0.5 + self.load)
        error = abs(self.air - self.wanted)
        return self._observe(), -error / 100, False, False, {"is_success": error < 5}

    def _observe(self) -> np.ndarray:
        return np.array([self.air - self.wanted, self.element - self.air, self.wanted], np.float32)
