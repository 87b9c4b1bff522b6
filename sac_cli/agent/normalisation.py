"""The units in which the networks see normalised observations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent.weights import MEAN, REMAINDER
from sac_cli.state import Array, Observation, Weights

# In standard deviations. An entry that has hardly varied must not swamp the rest when it does.
OBSERVATION_LIMIT = 10.0


def standardise(observation: NDArray[Any], mean: NDArray[Any], scale: Array) -> Array:
    standard: Array = (observation - mean).astype(np.float32)
    standard *= scale
    return standard.clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, out=standard)


def exact_mean(weights: Weights) -> Observation:
    return weights[MEAN].astype(np.float64) + weights[REMAINDER].astype(np.float64)
