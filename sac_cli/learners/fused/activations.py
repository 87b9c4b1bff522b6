"""What follows a hidden layer's product: any normalisation, and the activation.

Each is made for one layer of one pass. `memory(use)` gives it a matrix of that layer's shape.
"""

from collections.abc import Callable

import numpy as np

from sac_cli.agent.spec import Torso
from sac_cli.jit.plan import Plan
from sac_cli.learners.contract import Moments
from sac_cli.learners.fused.kernels import activations, batch_norm, layer_norm
from sac_cli.learners.fused.kernels.products import ADD_BIAS, ADD_BIAS_AND_RELU, MASK, PLAIN, zeros
from sac_cli.learners.fused.layers import Hidden, Normalised
from sac_cli.state import Array

Memory = Callable[[str], Array]


class _BatchNorm:
    def __init__(
        self, layer: Normalised, z: Array, floor: float, moments: Moments, rows: slice
    ) -> None:
        """Like `_LayerNorm`, it cuts its result off at `floor`. Only `rows` of that are wanted."""
        self._layer, self._z, self._floor, self._rows = layer, z, floor, rows
        self._by_batch = moments == "batch"
        self._moments = layer.running_moments if moments == "running" else layer.latest_moments
        self._folded = zeros(4, layer.width)

    def forward(self, plan: Plan, y: Array) -> None:
        if self._by_batch:
            plan.call(batch_norm.measure, self._z, self._moments)
        given = self._z[self._rows], self._moments, self._layer.affine, self._folded
        plan.call(batch_norm.forward, self._floor, *given, y[self._rows])

    def backward(self, plan: Plan, d_y: Array) -> None:
        if self._by_batch:
            given = self._z, self._moments, self._folded, self._layer.d_affine
            plan.call(batch_norm.backward, len(d_y[self._rows]), d_y, *given)
        else:
            plan.call(batch_norm.backward_through_constants, d_y, self._folded)


class _LayerNorm:
    def __init__(self, width: int, memory: Memory, floor: float, rows: slice) -> None:
        """It cuts its result off at `floor`, which at 0 is a ReLU for free."""
        self._width, self._normal, self._floor, self._rows = width, memory("normal"), floor, rows
        self._scale = zeros(1, len(self._normal))[0]

    def forward(self, plan: Plan, y: Array) -> None:
        kept = self._normal, self._scale
        plan.call(layer_norm.forward, self._width, self._floor, y[self._rows], *kept)

    def backward(self, plan: Plan, d_y: Array) -> None:
        plan.call(layer_norm.backward, self._width, d_y[self._rows], self._normal, self._scale)


class _Smooth:
    def __init__(self, name: str, memory: Memory, rows: slice) -> None:
        self._kernel, self._slope, self._rows = getattr(activations, name), memory("slope"), rows

    def forward(self, plan: Plan, y: Array) -> None:
        plan.call(self._kernel, y[self._rows], self._slope)

    def backward(self, plan: Plan, d_y: Array) -> None:
        plan.call(activations.backward, d_y[self._rows], self._slope)


class Activation:
    """A ReLU needs no step of its own: the step before applies it as it finishes."""

    def __init__(
        self, torso: Torso, layer: Hidden, memory: Memory, moments: Moments, rows: slice
    ) -> None:
        relu, self.y = torso.activation == "relu", memory("y")
        floor = 0 if relu else -np.inf
        self.z = self.y  # Where the product goes.
        self._steps: list[_BatchNorm | _LayerNorm | _Smooth] = []
        if isinstance(layer, Normalised):
            self.z, own_floor = memory("z"), -np.inf if torso.layer_norm else floor
            self._steps.append(_BatchNorm(layer, self.z, own_floor, moments, rows))
        if torso.layer_norm:
            self._steps.append(_LayerNorm(layer.outputs, memory, floor, rows))
        if not relu:
            self._steps.append(_Smooth(torso.activation, memory, rows))
        self.finish_forward = ADD_BIAS if self._steps else ADD_BIAS_AND_RELU
        self.finish_backward = MASK if relu else PLAIN

    def forward(self, plan: Plan) -> None:
        for step in self._steps:
            step.forward(plan, self.y)

    def backward(self, plan: Plan, d_y: Array) -> None:
        for step in reversed(self._steps):
            step.backward(plan, d_y)
