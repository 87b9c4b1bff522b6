"""The agent's weights: their names, their shapes and their first values.

A layer is `<network>.<index>.weight`, of shape (outputs, inputs), and `<network>.<index>.bias`.
Both backends and every checkpoint use these names. Any normalisation statistics lie among them.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sac_cli.agent.normalisation import initial_statistics, statistic_shapes
from sac_cli.config import Config
from sac_cli.state import Array, Weights, random_stream

CRITICS = ("q1", "q2")
LOG_ALPHA = "log_alpha"  # Present when alpha is learned.
LOG_STD_MIN, LOG_STD_MAX = -20.0, 2.0
LAYER_NORM_EPSILON = 1e-5

# The most entropy that a squashed Gaussian has in one dimension, at mean 0 and σ = 0.874.
MAX_ENTROPY = 0.6836


def slow(network: str) -> str:
    return f"slow_{network}"


def followed_networks(config: Config) -> tuple[str, ...]:
    """The networks that have a slow copy, which gives the next state's value."""
    return ("value",) if config.has_value_network else CRITICS


def layer_widths(config: Config, observation_size: int, action_size: int) -> dict[str, list[int]]:
    """The widths of each trained network, from its input to its output."""
    hidden = config.networks.hidden
    widths = {"policy": [observation_size, *hidden, 2 * action_size]}  # Means, then log σ.
    for name in CRITICS:
        widths[name] = [observation_size + action_size, *hidden, config.critic.bins or 1]
    if config.has_value_network:
        widths["value"] = [observation_size, *hidden, 1]
    return widths


def weight_shapes(
    config: Config, observation_size: int, action_size: int
) -> dict[str, tuple[int, ...]]:
    widths = layer_widths(config, observation_size, action_size)
    widths |= {slow(name): widths[name] for name in followed_networks(config)}
    shapes: dict[str, tuple[int, ...]] = {LOG_ALPHA: (1,)} if config.alpha.learned else {}
    for network, sizes in widths.items():
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            shapes[f"{network}.{index}.weight"] = (outputs, inputs)
            shapes[f"{network}.{index}.bias"] = (outputs,)
    return shapes | statistic_shapes(config, observation_size)


def initial_weights(config: Config, observation_size: int, action_size: int) -> Weights:
    """Uniform within ±1/√inputs, as `torch.nn.Linear` starts. Slow copies start as copies."""
    random = random_stream(config.seed, "weights")
    shapes = weight_shapes(config, observation_size, action_size)
    weights = initial_statistics(config, observation_size)
    for name, shape in shapes.items():
        if name == LOG_ALPHA:
            weights[name] = np.full(shape, math.log(config.alpha.value), np.float32)
        elif name.startswith(slow("")):
            weights[name] = weights[name.removeprefix(slow(""))].copy()
        elif name not in weights:
            bound = shapes[name.replace(".bias", ".weight")][1] ** -0.5
            weights[name] = random.uniform(-bound, bound, shape).astype(np.float32)
    return weights


def layers_of(weights: Weights, network: str) -> Iterator[tuple[Array, Array]]:
    index = 0
    while f"{network}.{index}.weight" in weights:
        yield weights[f"{network}.{index}.weight"], weights[f"{network}.{index}.bias"]
        index += 1
