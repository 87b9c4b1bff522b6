"""The acting policy, described once: the steps from a row of its layout to an action.

`numpy_steps.py` and each exporter translate them.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sac_cli.agent.convolutions import convolutions
from sac_cli.agent.layout import Camera, Layout
from sac_cli.agent.normalisation import exact_mean, gains, gains_by_column
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import (
    BRIGHTEST,
    OWN_ENCODER,
    SCALE,
    acting_network,
    layers_of,
    plain_layers_of,
)
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.state import Array, Observation, Weights

if TYPE_CHECKING:
    from sac_cli.agent.own_encoder import OwnEncoder


@dataclass(frozen=True)
class Standardise:
    """clip((x − mean) × scale, ±OBSERVATION_LIMIT)"""

    mean: Observation
    scale: Array


@dataclass(frozen=True)
class Linear:
    """x @ weight + bias"""

    weight: Array
    bias: Array


@dataclass(frozen=True)
class Activation:
    name: str


@dataclass(frozen=True)
class LayerNorm:
    """(x − its mean) / √(its variance + NORM_EPSILON)"""


@dataclass(frozen=True)
class Pixels:
    """x × scale + offset"""

    scale: Array
    offset: float


@dataclass(frozen=True)
class Convolve:
    """Without padding. Its input and its output are flat, with the channels first."""

    weight: Array  # (outputs, inputs, height, width)
    bias: Array
    stride: int
    shape: tuple[int, ...]  # Of its input.


@dataclass(frozen=True)
class SideBySide:
    """The vectors and each camera take steps of their own, and the results are joined."""

    vectors: list["Layer"]
    cameras: list[tuple[Camera, list["Layer"]]]


@dataclass(frozen=True)
class Own:
    encoder: "OwnEncoder"


@dataclass(frozen=True)
class Sample:
    """From the means, log σ and logits to the agent's action: tanh of the means, and the likeliest
    choices that the mask allows. With noise, a sample."""

    space: ActionSpec


@dataclass(frozen=True)
class Rescale:
    """From the agent's action to the action space."""

    space: ActionSpec


Layer = Standardise | Linear | Activation | LayerNorm | Pixels | Convolve | SideBySide | Own
Step = Layer | Sample | Rescale


def acting_layers(
    spec: AgentSpec, weights: Weights, layout: Layout, own: "OwnEncoder | None"
) -> list[Layer]:
    """Up to the means, log σ and logits. `layout` has nothing that only the critics see."""
    steps: list[Layer] = []
    if spec.inputs.standardised:
        mean, scale = (each[: layout.vectors] for each in (exact_mean(weights), weights[SCALE]))
        steps.append(Standardise(layout.spread(mean, 0), layout.spread(scale, 1)))
    if own:
        encoder = own.loaded(weights, acting_network(spec, OWN_ENCODER), layout)
        steps = [
            SideBySide(
                steps, [(camera, [_pixels(camera, weights, 1, 0)]) for camera in layout.cameras]
            ),
            Own(encoder),
        ]
    elif layout.cameras:
        pairs = zip(spec.cameras, layout.cameras, strict=False)
        seeing = [(c, _seeing(c, weights, acting_network(spec, name))) for name, c in pairs]
        steps = [SideBySide(steps, seeing)]
    layers = plain_layers_of(weights, acting_network(spec))
    *hidden, output = (Linear(weight.T.copy(), bias) for weight, bias in layers)
    for layer in hidden:
        steps += [layer, Activation(spec.policy.activation)]
    return [*steps, output]


def _pixels(camera: Camera, weights: Weights, white: float, offset: float) -> Layer:
    return Pixels(gains_by_column(camera, gains(weights[BRIGHTEST]) / white), offset)


def _seeing(camera: Camera, weights: Weights, network: str) -> list[Layer]:
    steps = [_pixels(camera, weights, 255, -0.5)]
    *kernels, (weight, bias) = layers_of(weights, network)
    for kernel, layer in zip(kernels, convolutions(camera.shape)[0], strict=True):
        steps += [Convolve(*kernel, layer.stride, layer.takes), Activation("relu")]
    return [*steps, Linear(weight.T.copy(), bias), LayerNorm(), Activation("tanh")]
