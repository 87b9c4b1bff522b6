"""The acting policy, described once: the steps from a flat observation to the environment's action.

`policy.py` runs them in NumPy, and each exporter translates them.
"""

from dataclasses import dataclass

from sac_cli.agent.normalisation import exact_mean
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import SCALE, acting_network, plain_layers_of
from sac_cli.envs.spaces import ActionSpec
from sac_cli.state import Array, Observation, Weights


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
class SquashedGaussian:
    """From the means and log σ to [-1, 1]: tanh of the means, or of a sample."""

    actions: int


@dataclass(frozen=True)
class Rescale:
    """From [-1, 1] to the action space."""

    space: ActionSpec


Step = Standardise | Linear | Activation | SquashedGaussian | Rescale


def acting_steps(spec: AgentSpec, weights: Weights) -> list[Step]:
    steps: list[Step] = []
    if spec.encoder.kind == "standardise":
        steps.append(Standardise(exact_mean(weights), weights[SCALE]))
    layers = plain_layers_of(weights, acting_network(spec))
    *hidden, output = (Linear(weight.T.copy(), bias) for weight, bias in layers)
    for layer in hidden:
        steps += [layer, Activation(spec.policy.activation)]
    head = {"squashed_gaussian": SquashedGaussian}[spec.policy_head.kind]
    return [*steps, output, head(spec.action_size), Rescale(spec.spaces.action)]
