"""A network's parameters in one block of memory, and the passes of a batch through it."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from sac_cli.agent.spec import Torso
from sac_cli.jit.plan import Plan
from sac_cli.learners.contract import Moments
from sac_cli.learners.fused.activations import Activation
from sac_cli.learners.fused.kernels.optimiser import VALUE, adam_step, move_toward
from sac_cli.learners.fused.kernels.products import (
    ADD_BIAS,
    ADD_BIAS_AND_RELU,
    BLOCK,
    padded,
    strip_for,
    working_matrix,
    zeros,
)
from sac_cli.learners.fused.layers import Dense, Hidden, Normalised, Output
from sac_cli.state import Array

_MANY_OUTPUTS = 48  # So many fill the vectors, and are kept as a hidden layer's are.
_ALL = slice(None)


class Parameters:
    """Four rows of memory: the values, their gradients and Adam's two moments."""

    def __init__(self, name: str, size: int) -> None:
        self.name, self.memory = name, zeros(4, size)

    def views(self) -> Iterator[tuple[str, Array]]:
        """Each weight by name: those four, or only the values, in the shape that torch has."""
        yield self.name, self.memory

    def settle(self, plan: Plan) -> None:
        """Follows each step."""

    def refresh(self, plan: Plan) -> None:
        """Must follow every change of the values."""


class Adam:
    def __init__(self, lr: Array) -> None:
        """`lr` is a row of one, which may change between steps."""
        self.lr, self.step_number = lr, np.zeros(1)

    def step(self, plan: Plan, parameters: Parameters) -> None:
        plan.call(adam_step, parameters.memory, self.lr, self.step_number)
        parameters.settle(plan)
        parameters.refresh(plan)


class Workspace:
    """Memory for activations. Passes that follow each other share one, which is still in cache."""

    def __init__(self) -> None:
        self._matrices: dict[tuple[object, ...], Array] = {}

    def matrix(self, use: str, layer: int, shape: tuple[int, int]) -> Array:
        if (key := (use, layer, shape)) not in self._matrices:
            self._matrices[key] = working_matrix(*shape)
        return self._matrices[key]


class Network(Parameters):
    def __init__(self, name: str, widths: list[int], torso: Torso) -> None:
        self.widths, self.torso, strip = widths, torso, strip_for(max(torso.hidden))
        *hidden, (inputs, outputs) = pairwise(widths)
        kind, rows = (Normalised, 5) if torso.batch_norm else (Hidden, 1)
        size = sum((i + rows) * padded(o, strip) for i, o in hidden)
        is_wide, narrow = outputs >= _MANY_OUTPUTS, min(strip, 64)
        size += (
            (inputs + 1) * padded(outputs, narrow)
            if is_wide
            else outputs * (padded(inputs, strip) + 1)
        )
        super().__init__(name, padded(size, 16))
        self._taken = 0
        smooth = torso.activation != "relu"
        spread = smooth or torso.batch_norm or torso.layer_norm
        self.hidden = [
            kind(i, o, strip, self._take, Dense(x=smooth or depth == 0, d_y=spread))
            for depth, (i, o) in enumerate(hidden)
        ]
        top = inputs, outputs, strip, self._take
        self.output: Hidden | Output = (
            Hidden(*top, Dense(x=smooth, d_y=True), narrow) if is_wide else Output(*top)
        )
        self.layers = [*self.hidden, self.output]

    def _take(self, rows: int, columns: int) -> Array:
        start, self._taken = self._taken, self._taken + rows * columns
        return self.memory[:, start : self._taken].reshape(4, rows, columns)

    def __call__(self, plan: Plan, inputs: Array, work: Workspace) -> "ForwardPass":
        """Each row on its own."""
        return ForwardPass(plan, self, inputs, work, "running", _ALL)

    def as_batch(
        self, plan: Plan, inputs: Array, work: Workspace, rows: slice = _ALL
    ) -> "ForwardPass":
        """Of the `rows`. Batch normalisation takes its moments from all the inputs."""
        if self.torso.batch_norm:
            return ForwardPass(plan, self, inputs, work, "batch", rows)
        return self(plan, inputs[rows], work)

    def as_last_batch(self, plan: Plan, inputs: Array, work: Workspace) -> "ForwardPass":
        """With the moments that `as_batch` took."""
        return ForwardPass(plan, self, inputs, work, "latest", _ALL)

    def views(self) -> Iterator[tuple[str, Array]]:
        for index, layer in enumerate(self.layers):
            for kind, view in layer.views.items():
                yield f"{self.name}.{index}.{kind}", view

    def refresh(self, plan: Plan) -> None:
        for layer in self.layers[1:]:
            if isinstance(layer, Hidden):
                layer.refresh(plan)

    def settle(self, plan: Plan) -> None:
        for layer in self.hidden:
            if isinstance(layer, Normalised):
                layer.settle(plan)

    def follow(self, plan: Plan, trained: "Network", tau: float) -> None:
        plan.call(move_toward, self.memory[VALUE], trained.memory[VALUE], tau)


class ForwardPass:
    """A batch's way through a network. Once `d_output` is filled in, it can go back,
    if its `rows` are the first."""

    def __init__(
        self,
        plan: Plan,
        network: Network,
        inputs: Array,
        work: Workspace,
        moments: Moments,
        rows: slice,
    ) -> None:
        batch, self._network = len(inputs), network
        self.output, self.d_output = (
            zeros(len(inputs[rows]), network.output.width) for _ in range(2)
        )
        self._scratch = work.matrix("scratch", 0, (max(network.widths), padded(batch, BLOCK)))
        self._x, self._d_y, self._activations = [inputs], [], []  # By layer.
        for i, layer in enumerate(network.hidden):
            memory = partial(work.matrix, layer=i, shape=(batch, layer.width))
            wanted = rows if layer is network.hidden[-1] else _ALL
            activation = Activation(network.torso, layer, memory, moments, wanted)
            layer.forward(plan, self._x[i], activation.z, activation.finish_forward)
            activation.forward(plan)
            self._x.append(activation.y[wanted])
            self._d_y.append(memory("d_y"))
            self._activations.append(activation)
        self._d_y.append(self.d_output)
        network.output.forward(plan, self._x[-1], self.output, ADD_BIAS)

    def backward_to_weights(self, plan: Plan) -> None:
        self._backward(plan, to_weights=True)

    def backward_to_action(self, plan: Plan, actions: int) -> Array:
        """The gradient at a critic's last inputs, and none at its weights."""
        self._backward(plan, to_weights=False)
        d_action = zeros(len(self.output), actions)
        self._network.hidden[0].backward_to_last_inputs(plan, self._d_y[0], d_action)
        return d_action

    def _backward(self, plan: Plan, to_weights: bool) -> None:
        network, x, d_y, scratch = self._network, self._x, self._d_y, self._scratch
        layers = list(enumerate(network.layers))
        plain_relu = self._activations[-1].finish_forward == ADD_BIAS_AND_RELU
        if network.widths[-1] == 1 and len(layers) > 2 and plain_relu:
            # The top two layers go back as one.
            top, last = network.output, network.hidden[-1]
            assert isinstance(top, Output)
            ends = x[-2], x[-1], top.weight, self.d_output[:, 0]
            if to_weights:
                top.weight_gradients(plan, x[-1], self.d_output, scratch)
                last.weight_gradients_from_scalar(plan, *ends, scratch)
            last.backward_from_scalar(plan, *ends, d_y[-3])
            del layers[-2:]
        for i, layer in reversed(layers):
            if to_weights:
                layer.weight_gradients(plan, x[i], d_y[i], scratch)
            if i:
                activation = self._activations[i - 1]
                d_x = d_y[i - 1][: len(x[i])]
                layer.backward(plan, x[i], d_y[i], d_x, activation.finish_backward, to_weights)
                activation.backward(plan, d_y[i - 1])
