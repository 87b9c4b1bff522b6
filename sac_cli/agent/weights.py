"""The agent's weights: their names, their shapes and their first values.

A layer is `<network>.<index>.weight`, of shape (outputs, inputs), and `<network>.<index>.bias`.
One with batch normalisation has a `.gain` too, and the running `.mean` and `.variance`.
Both backends and every checkpoint use these names. Any normalisation statistics lie among them.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sac_cli.agent.convolutions import FEATURES, convolutions
from sac_cli.agent.spec import AgentSpec, Shapes, Torso
from sac_cli.state import Array, Weights, random_stream

CRITICS = ("q1", "q2")
LOG_ALPHA = "log_alpha"  # Present when α is learned.
MEAN, SCALE, COUNT = "observation.mean", "observation.scale", "observation.count"
REMAINDER = "observation.mean_remainder"  # What float32 rounds off the mean.
# Of each entry that is no image: the least and the most that training saw, and 1 if float32 held
# all its values exactly. A run that began in format 3 or earlier has not recorded them.
RANGE = LOW, HIGH, IN_FLOAT32 = "observation.low", "observation.high", "observation.in_float32"
LARGEST_RETURN, REWARD_OFFSET = "reward.largest_return", "reward.offset"
MASKED = "action.masked"  # 1 once a mask has ruled a choice out.
BRIGHTEST = "observation.brightest"  # The largest value so far in each channel of each image.
OWN_ENCODER = "encoder.own"

LOG_STD_MIN, LOG_STD_MAX = -20.0, 2.0
NORM_EPSILON = 1e-5
MOMENTS_RATE = 0.1  # How far the running mean and variance move toward a batch's.

# The most entropy that a squashed Gaussian has in one dimension, at mean 0 and σ = 0.874.
MAX_ENTROPY = 0.6836


def target_of(network: str) -> str:
    """The name that the checkpoint format gives to its target network."""
    return f"slow_{network}"


def acting_network(spec: AgentSpec, trained: str = "policy") -> str:
    return {"latest": trained, "average": target_of(trained)}[spec.acting.kind]


def torso_of(spec: AgentSpec, network: str) -> Torso:
    return spec.policy if network.endswith("policy") else spec.critic


def layer_widths(spec: AgentSpec) -> dict[str, list[int]]:
    """The widths of each network, from its input to its output."""
    layout, action, cameras = spec.layout, spec.spaces.action, spec.cameras.values()
    seen = layout.policy_width + FEATURES * sum(not each.part.critic_only for each in cameras)
    if spec.encoder.kind == "own":
        seen += layout.history * (spec.encoder.features - layout.vectors)
    known = seen + layout.critic_width - layout.policy_width
    known += FEATURES * sum(each.part.critic_only for each in cameras)
    # The means, log σ, and a logit for each choice.
    widths = {"policy": [seen, *spec.policy.hidden, action.size + action.continuous]}
    critic = [known + action.size, *spec.critic.hidden, spec.critic_head.outputs]
    widths |= dict.fromkeys(CRITICS, critic)
    if "value" in spec.next_value.networks:
        widths["value"] = [known, *spec.critic.hidden, 1]
    widths[acting_network(spec)] = widths["policy"]
    return widths | {target_of(name): widths[name] for name in spec.next_value.networks}


def _encoder_shapes(spec: AgentSpec) -> Shapes:
    shapes = {f"{OWN_ENCODER}.{name}": shape for name, shape in spec.encoder.shapes.items()}
    for name, camera in spec.cameras.items():
        layers, values = convolutions(camera.shape)
        for index, shape in enumerate(
            [*(each.weight_shape for each in layers), (FEATURES, values)]
        ):
            shapes |= {f"{name}.{index}.weight": shape, f"{name}.{index}.bias": shape[:1]}
    return shapes | {acting_network(spec, name): shape for name, shape in shapes.items()}


def weight_shapes(spec: AgentSpec) -> Shapes:
    shapes: Shapes = {LOG_ALPHA: (1,)} if spec.temperature.kind == "learned" else {}
    for network, sizes in layer_widths(spec).items():
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            shapes[f"{network}.{index}.weight"] = (outputs, inputs)
            shapes[f"{network}.{index}.bias"] = (outputs,)
            if torso_of(spec, network).batch_norm and index < len(sizes) - 2:
                shapes |= {
                    f"{network}.{index}.{k}": (outputs,) for k in ("gain", "mean", "variance")
                }
    shapes |= _encoder_shapes(spec) | ({MASKED: (1,)} if spec.spaces.action.choices else {})
    if channels := len(spec.layout.channels):
        shapes[BRIGHTEST] = (channels,)
    if spec.inputs.standardised:
        vectors = spec.spaces.observation.vector_size
        shapes |= dict.fromkeys((MEAN, REMAINDER, SCALE), (vectors,)) | {COUNT: (1,)}
    shapes |= {REWARD_OFFSET: (1,)} if spec.rewards.centred else {}
    return shapes | ({LARGEST_RETURN: (1,)} if spec.rewards.normalised else {})


def initial_weights(spec: AgentSpec, seed: int, own: Weights | None = None) -> Weights:
    """Uniform within ±1/√inputs, as `torch.nn.Linear` starts. Target networks start as copies.

    `own` are those of the user's encoder.
    """
    random, shapes = random_stream(seed, "weights"), weight_shapes(spec)
    weights: Weights = {}
    for name, shape in shapes.items():
        if name == LOG_ALPHA:
            weights[name] = np.full(shape, math.log(spec.temperature.value), np.float32)
        elif name.startswith(target_of("")):
            weights[name] = weights[name.removeprefix(target_of(""))].copy()
        elif name.startswith(OWN_ENCODER):
            weights[name] = (own or {})[name.removeprefix(f"{OWN_ENCODER}.")]
        elif name.endswith((".weight", ".bias")):
            bound = math.prod(shapes[name.replace(".bias", ".weight")][1:]) ** -0.5
            weights[name] = random.uniform(-bound, bound, shape).astype(np.float32)
        elif name.endswith(".gain"):  # Such a layer's weights have unit length, and no offset yet.
            layer, weights[name] = name.removesuffix(".gain"), np.ones(shape, np.float32)
            weights[f"{layer}.weight"] /= np.linalg.norm(weights[f"{layer}.weight"], axis=1)[
                :, None
            ]
            weights[f"{layer}.bias"][:] = 0
        else:
            weights[name] = np.full(shape, name.endswith(".variance"), np.float32)
    if spec.critic_head.tail_bins:
        for network in (*CRITICS, *map(target_of, CRITICS)):
            if (output := f"{network}.{len(spec.critic.hidden)}.bias") in weights:
                weights[output] += spec.critic_head.initial_logits()
    return weights


def layers_of(weights: Weights, network: str) -> Iterator[tuple[Array, Array]]:
    index = 0
    while f"{network}.{index}.weight" in weights:
        yield weights[f"{network}.{index}.weight"], weights[f"{network}.{index}.bias"]
        index += 1


def plain_layers_of(weights: Weights, network: str) -> Iterator[tuple[Array, Array]]:
    """With any batch normalisation folded in, by its running moments."""
    for index, (weight, bias) in enumerate(layers_of(weights, network)):
        if (layer := f"{network}.{index}") + ".gain" in weights:
            factor = weights[f"{layer}.gain"] / np.sqrt(weights[f"{layer}.variance"] + NORM_EPSILON)
            weight, bias = weight * factor[:, None], bias - factor * weights[f"{layer}.mean"]
        yield weight, bias
