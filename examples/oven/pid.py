"""The controller that the oven has now: a PID, with the element's lead for its derivative."""

import numpy as np


class PID:
    def __init__(self) -> None:
        self.integral = 0.0

    def __call__(self, observation: np.ndarray) -> float:
        error, lag = -observation[0], observation[1]
        self.integral = np.clip(self.integral + error, -1000, 1000)
        return np.clip(0.01 * error + 0.0005 * self.integral - 0.002 * lag, 0, 1)
