"""The units in which the networks see normalised observations."""

import numpy as np

from sac_cli.agent.layout import Camera
from sac_cli.agent.weights import MEAN, REMAINDER
from sac_cli.state import Array, Observation, Weights

# In standard deviations. An entry that has hardly varied must not swamp the rest when it does.
OBSERVATION_LIMIT = 10.0
_DARK = 63


def gains(brightest: Array) -> Array:
    """For each channel. A dark one holds codes, as a grid world's does, and is spread out."""
    return np.where(brightest <= _DARK, 255 / np.maximum(brightest, 1), 1).astype(np.float32)


def gains_by_column(camera: Camera, by_channel: Array) -> Array:
    one_step = by_channel[camera.channels].repeat(camera.shape[1] * camera.shape[2])
    return np.tile(one_step, camera.shape[0] // len(camera.channels))


def exact_mean(weights: Weights) -> Observation:
    return weights[MEAN].astype(np.float64) + weights[REMAINDER].astype(np.float64)
