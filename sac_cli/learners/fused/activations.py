"""What follows a hidden layer's product: any layer normalisation, and the activation.

Each is made for one layer of one pass. `memory(use)` gives it a matrix of that layer's shape.
"""

from collections.abc import Callable

import numpy as np

from sac_cli.agent.spec import Torso
from sac_cli.jit.plan import Plan
from sac_cli.learners.fused.kernels import activations, layer_norm
from sac_cli.learners.fused.kernels.products import ADD_BIAS, ADD_BIAS_AND_RELU, MASK, PLAIN, zeros
from sac_cli.state import Array

Memory = Callable[[str], Array]


class _LayerNorm:
    def __init__(self, width: int, memory: Memory, floor: float) -> None:
        """It cuts its result off at `floor`, which at 0 is a ReLU for free."""
        self._width, self._normal, self._floor = width, memory("normal"), floor
        self._scale = zeros(1, len(self._normal))[0]

    def forward(self, plan: Plan, y: Array) -> None:
        plan.call(layer_norm.forward, self._width, self._floor, y, self._normal, self._scale)

    def backward(self, plan: Plan, d_y: Array) -> None:
        plan.call(layer_norm.backward, self._width, d_y, self._normal, self._scale)


class _Smooth:
    def __init__(self, name: str, memory: Memory) -> None:
        self._kernel, self._slope = getattr(activations, name), memory("slope")

    def forward(self, plan: Plan, y: Array) -> None:
        plan.call(self._kernel, y, self._slope)

    def backward(self, plan: Plan, d_y: Array) -> None:
        plan.call(activations.backward, d_y, self._slope)


class Activation:
    """A ReLU needs no step of its own: the products apply it as they finish."""

    def __init__(self, torso: Torso, width: int, memory: Memory) -> None:
        relu = torso.activation == "relu"
        self._steps: list[_LayerNorm | _Smooth] = []
        if torso.layer_norm:
            self._steps.append(_LayerNorm(width, memory, floor=0 if relu else -np.inf))
        if not relu:
            self._steps.append(_Smooth(torso.activation, memory))
        self.finish_forward = ADD_BIAS if self._steps else ADD_BIAS_AND_RELU
        self.finish_backward = MASK if relu else PLAIN

    def forward(self, plan: Plan, y: Array) -> None:
        for step in self._steps:
            step.forward(plan, y)

    def backward(self, plan: Plan, d_y: Array) -> None:
        for step in reversed(self._steps):
            step.backward(plan, d_y)
