"""A network's parameters in one block of memory, and the passes of a batch through it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sac_cli.agent.weights import layers_of
from sac_cli.learners.fused.layer_norm import layer_norm
from sac_cli.learners.fused.layers import Hidden, Output
from sac_cli.learners.fused.optimiser import VALUE, adam_step, move_toward
from sac_cli.learners.fused.plan import Step, bind
from sac_cli.learners.fused.products import BLOCK, padded, working_matrix, zeros
from sac_cli.state import Array, Weights


class Network:
    def __init__(self, name: str, weights: Weights, strip: int, layer_norm: bool = False) -> None:
        """Takes its shape from `weights`. The learner fills in the values, through `views`."""
        self.name, self.layer_norm = name, layer_norm
        shapes = [weight.shape for weight, _ in layers_of(weights, name)]
        self.widths = [shapes[0][1], *(outputs for outputs, _ in shapes)]
        *hidden, (inputs, outputs) = pairwise(self.widths)
        size = sum((i + 1) * padded(o, strip) for i, o in hidden)
        self._memory = zeros(4, padded(size + outputs * (padded(inputs, strip) + 1), 16))
        self._taken = 0
        self.hidden = [Hidden(i, o, strip, self._take) for i, o in hidden]
        self.output = Output(inputs, outputs, strip, self._take)
        self.layers: list[Hidden | Output] = [*self.hidden, self.output]
        self.refresh = [step for layer in self.hidden[1:] for step in layer.refresh()]

    def _take(self, rows: int, columns: int) -> Array:
        start, self._taken = self._taken, self._taken + rows * columns
        return self._memory[:, start : self._taken].reshape(4, rows, columns)

    def views(self) -> Iterator[tuple[str, Array]]:
        """Each weight by name: its value, gradient and moments, in the shape that torch has."""
        for index, layer in enumerate(self.layers):
            for kind, view in layer.views.items():
                yield f"{self.name}.{index}.{kind}", view

    def adam(self, learning_rate: float, step: np.ndarray) -> list[Step]:
        return [bind(adam_step, self._memory, learning_rate, step), *self.refresh]

    def follow(self, other: "Network", tau: float) -> Step:
        return bind(move_toward, self._memory[VALUE], other._memory[VALUE], tau)


class Pass:
    """A batch's way through a network and back, with its activations and their gradients."""

    def __init__(
        self, network: Network, inputs: Array, actions: int = 0, reuse: "Pass | None" = None
    ) -> None:
        """`reuse` is a pass that is over before this one starts. Its memory is still in cache."""
        batch, layers = len(inputs), network.layers
        self.inputs = inputs
        self._memory: tuple[list[list[Array]], Array] = (
            reuse._memory
            if reuse
            else (
                [[working_matrix(batch, h.width) for h in network.hidden] for _ in range(3)],
                working_matrix(max(network.widths), padded(batch, BLOCK)),
            )
        )
        (hidden, d_hidden, normal), scratch = self._memory
        self.output, self.d_output = (zeros(batch, layers[-1].width) for _ in range(2))
        self.d_action = zeros(batch, actions)  # For a critic: the gradient of its last inputs.
        x, y, d_y = [inputs, *hidden], [*hidden, self.output], [*d_hidden, self.d_output]

        norms = [
            layer_norm(width, y[i], d_y[i], normal[i]) if network.layer_norm else ([], [])
            for i, width in enumerate(network.widths[1:-1])
        ]
        self.forward: list[Step] = []
        for i, hidden_layer in enumerate(network.hidden):
            self.forward += hidden_layer.forward(x[i], y[i], not network.layer_norm) + norms[i][0]
        self.forward += network.output.forward(x[-1], y[-1])

        self.backward_to_weights: list[Step] = []  # From `d_output` to every weight's gradient.
        self.backward_to_action: list[Step] = []  # From `d_output` to `d_action` alone.
        remaining = list(enumerate(layers))
        if network.widths[-1] == 1 and len(layers) > 2 and not network.layer_norm:
            # The top two layers go back as one.
            top, last, d_q = network.output, network.hidden[-1], self.d_output[:, 0]
            ends = x[-2], y[-2], top.weight, d_q
            self.backward_to_action = last.backward_from_scalar(*ends, d_y[-3])
            self.backward_to_weights = [
                *top.weight_gradients(x[-1], self.d_output, scratch),
                *last.weight_gradients_from_scalar(*ends, scratch),
                *self.backward_to_action,
            ]
            del remaining[-2:]
        for i, layer in reversed(remaining):
            back = layer.backward(x[i], d_y[i], d_y[i - 1]) + norms[i - 1][1] if i else []
            self.backward_to_weights += layer.weight_gradients(x[i], d_y[i], scratch) + back
            self.backward_to_action += back
        if actions:
            self.backward_to_action += network.hidden[0].backward_to_last_inputs(
                d_y[0], self.d_action
            )
