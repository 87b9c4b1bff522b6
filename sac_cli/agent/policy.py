"""The acting policy's steps in NumPy: all that evaluation and `load_policy` need."""

from collections.abc import Callable
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent import steps
from sac_cli.agent.normalisation import standardise
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN
from sac_cli.state import Array, Observation, Weights

Rng = np.random.Generator | None

_ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


class Policy:
    """Maps raw observations, single or batched, to actions in the environment's units."""

    def __init__(self, spec: AgentSpec, weights: Weights) -> None:
        self.spaces, self.steps = spec.spaces, steps.acting_steps(spec, weights)

    def __call__(self, observation: Any, *, rng: Rng = None) -> NDArray[np.floating[Any]]:
        """The deterministic action, or with `rng` one sampled from the policy."""
        flat = self.spaces.observation.flatten(observation)
        if not (finite := abs(flat) <= np.finfo(np.float32).max).all():
            index = int(np.argwhere(~finite)[0, -1])
            raise ValueError(f"{self.spaces.observation.name_of(index)} is not finite")
        return _run(self.steps, flat, rng)

    def act(self, observation: Observation, rng: Rng = None) -> Array:
        """From flat observations to actions in [-1, 1]."""
        return _run(self.steps[:-1], observation, rng)


def _run(described: list[steps.Step], x: NDArray[Any], rng: Rng) -> NDArray[Any]:
    for step in described:
        match step:
            case steps.Linear():
                x = x.astype(np.float32, copy=False) @ step.weight + step.bias
            case steps.Activation():
                x = _ACTIVATIONS[step.name](x)
            case steps.SquashedGaussian():
                u, log_std = x[..., : step.actions], x[..., step.actions :]
                if rng is not None:
                    std = np.exp(np.clip(log_std, LOG_STD_MIN, LOG_STD_MAX))
                    u = u + std * rng.standard_normal(u.shape, np.float32)
                x = np.tanh(u)
            case steps.Standardise():
                x = standardise(x, step.mean, step.scale)
            case steps.Rescale():
                x = step.space.scale(x)
            case _:
                assert_never(step)
    return x
