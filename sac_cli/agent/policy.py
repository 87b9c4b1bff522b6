"""The acting policy, in NumPy: all that evaluation, export and `load_policy` need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent.normalisation import MEAN, SCALE, exact_mean, standardise
from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN, layers_of
from sac_cli.envs.spaces import Spaces
from sac_cli.state import Array, Observation, Weights


class Policy:
    """Maps raw observations, single or batched, to actions in the environment's units."""

    def __init__(self, weights: Weights, spaces: Spaces) -> None:
        self.spaces = spaces
        self.statistics = (exact_mean(weights), weights[SCALE]) if MEAN in weights else None
        self.layers = [(weight.T.copy(), bias) for weight, bias in layers_of(weights, "policy")]

    def __call__(
        self, observation: Any, *, rng: np.random.Generator | None = None
    ) -> NDArray[np.floating[Any]]:
        """The deterministic action, or with `rng` one sampled from the policy."""
        flat = self.spaces.observation.flatten(observation)
        if not (finite := abs(flat) <= np.finfo(np.float32).max).all():
            index = int(np.argwhere(~finite)[0, -1])
            raise ValueError(f"{self.spaces.observation.name_of(index)} is not finite")
        return self.spaces.action.scale(self.act(flat, rng))

    def act(self, observation: Observation, rng: np.random.Generator | None = None) -> Array:
        """From flat observations to actions in [-1, 1]."""
        x = (
            standardise(observation, *self.statistics)
            if self.statistics
            else observation.astype(np.float32)
        )
        for weight, bias in self.layers[:-1]:
            x = np.maximum(x @ weight + bias, 0)
        weight, bias = self.layers[-1]
        head = x @ weight + bias
        size = self.spaces.action.size
        u = head[..., :size]
        if rng is not None:
            std = np.exp(np.clip(head[..., size:], LOG_STD_MIN, LOG_STD_MAX))
            u = u + std * rng.standard_normal(u.shape, np.float32)
        return np.tanh(u)
