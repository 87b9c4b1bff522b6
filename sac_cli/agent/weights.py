"""The agent's weights: their names, their shapes and their first values.

A layer is `<network>.<index>.weight`, of shape (outputs, inputs), and `<network>.<index>.bias`.
Both backends and every checkpoint use these names. Any normalisation statistics lie among them.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sac_cli.agent.spec import AgentSpec
from sac_cli.state import Array, Weights, random_stream

CRITICS = ("q1", "q2")
LOG_ALPHA = "log_alpha"  # Present when α is learned.
MEAN, SCALE, COUNT = "observation.mean", "observation.scale", "observation.count"
REMAINDER = "observation.mean_remainder"  # What float32 rounds off the mean.
LARGEST_RETURN = "reward.largest_return"

LOG_STD_MIN, LOG_STD_MAX = -20.0, 2.0
LAYER_NORM_EPSILON = 1e-5

# The most entropy that a squashed Gaussian has in one dimension, at mean 0 and σ = 0.874.
MAX_ENTROPY = 0.6836

Shapes = dict[str, tuple[int, ...]]


def target_of(network: str) -> str:
    """The name that the checkpoint format gives to its target network."""
    return f"slow_{network}"


def layer_widths(spec: AgentSpec) -> dict[str, list[int]]:
    """The widths of each network, from its input to its output."""
    observations, actions = spec.observation_size, spec.action_size
    critic = [observations + actions, *spec.critic.hidden, spec.critic_head.outputs]
    widths = {"policy": [observations, *spec.policy.hidden, 2 * actions]}  # Means, then log σ.
    widths |= dict.fromkeys(CRITICS, critic)
    if "value" in spec.next_value.networks:
        widths["value"] = [observations, *spec.critic.hidden, 1]
    return widths | {target_of(name): widths[name] for name in spec.next_value.networks}


def weight_shapes(spec: AgentSpec) -> Shapes:
    shapes: Shapes = {LOG_ALPHA: (1,)} if spec.temperature.kind == "learned" else {}
    for network, sizes in layer_widths(spec).items():
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            shapes[f"{network}.{index}.weight"] = (outputs, inputs)
            shapes[f"{network}.{index}.bias"] = (outputs,)
    if spec.encoder.kind == "standardise":
        shapes |= dict.fromkeys((MEAN, REMAINDER, SCALE), (spec.observation_size,)) | {COUNT: (1,)}
    return shapes | ({LARGEST_RETURN: (1,)} if spec.rewards.normalised else {})


def initial_weights(spec: AgentSpec, seed: int) -> Weights:
    """Uniform within ±1/√inputs, as `torch.nn.Linear` starts. Target networks start as copies."""
    random, shapes = random_stream(seed, "weights"), weight_shapes(spec)
    weights: Weights = {}
    for name, shape in shapes.items():
        if name == LOG_ALPHA:
            weights[name] = np.full(shape, math.log(spec.temperature.value), np.float32)
        elif name.startswith(target_of("")):
            weights[name] = weights[name.removeprefix(target_of(""))].copy()
        elif name.endswith((".weight", ".bias")):
            bound = shapes[name.replace(".bias", ".weight")][1] ** -0.5
            weights[name] = random.uniform(-bound, bound, shape).astype(np.float32)
        else:
            weights[name] = np.zeros(shape, np.float32)
    return weights


def layers_of(weights: Weights, network: str) -> Iterator[tuple[Array, Array]]:
    index = 0
    while f"{network}.{index}.weight" in weights:
        yield weights[f"{network}.{index}.weight"], weights[f"{network}.{index}.bias"]
        index += 1
