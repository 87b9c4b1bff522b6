"""The units that the networks work in when `normalise` is on, and the statistics behind them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.config import Config
from sac_cli.state import Array, Observation, Weights

# The statistics travel with the weights, under these names.
MEAN, SCALE, COUNT = "observation.mean", "observation.scale", "observation.count"
REMAINDER = "observation.mean_remainder"  # What float32 rounds off the mean.
LARGEST_RETURN = "reward.largest_return"

# In standard deviations. An entry that has hardly varied must not swamp the rest when it does.
OBSERVATION_LIMIT = 10.0

# What the largest discounted return becomes. MuJoCo's are of this size, so α means about the same.
NORMAL_RETURN = 400.0


def standardise(observation: NDArray[Any], mean: NDArray[Any], scale: Array) -> Array:
    standard: Array = (observation - mean).astype(np.float32, copy=False)
    standard *= scale
    return standard.clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, out=standard)


def exact_mean(weights: Weights) -> Observation:
    return weights[MEAN].astype(np.float64) + weights[REMAINDER].astype(np.float64)


def statistic_shapes(config: Config, observation_size: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    if config.normalise.observations:
        shapes |= dict.fromkeys((MEAN, REMAINDER, SCALE), (observation_size,)) | {COUNT: (1,)}
    if config.normalise.rewards:
        shapes[LARGEST_RETURN] = (1,)
    return shapes


def initial_statistics(config: Config, observation_size: int) -> Weights:
    shapes = statistic_shapes(config, observation_size)
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def atoms_of(config: Config) -> Array | None:
    """The returns that a categorical critic spreads its belief over.

    They reach a quarter past the largest return so far, for the entropy bonus and a better policy.
    """
    if config.critic.bins is None:
        return None
    limit = 1.25 * NORMAL_RETURN * config.reward_scale
    return np.linspace(-limit, limit, config.critic.bins, dtype=np.float32)
