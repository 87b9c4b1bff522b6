"""A network's parameters in one block of memory, and the passes of a batch through it."""

from collections.abc import Iterator
from itertools import pairwise

from sac_cli.agent.weights import layers_of
from sac_cli.learners.fused.layers import Hidden, Output
from sac_cli.learners.fused.optimiser import VALUE, adam_step, move_toward
from sac_cli.learners.fused.products import BLOCK, padded, zeros
from sac_cli.state import Array, Weights


class Network:
    def __init__(self, name: str, weights: Weights, strip: int) -> None:
        """Takes its shape from `weights`. The learner fills in the values, through `views`."""
        self.name = name
        shapes = [weight.shape for weight, _ in layers_of(weights, name)]
        self.widths = [shapes[0][1], *(outputs for outputs, _ in shapes)]
        *hidden, (inputs, outputs) = pairwise(self.widths)
        size = sum((i + 1) * padded(o, strip) for i, o in hidden)
        self._memory = zeros(4, padded(size + outputs * (padded(inputs, strip) + 1), 16))
        self._values, self._taken = self._memory[VALUE], 0
        self.hidden = [Hidden(i, o, strip, self._take) for i, o in hidden]
        self.layers: list[Hidden | Output] = [*self.hidden]
        self.layers.append(Output(inputs, outputs, strip, self._take))

    def _take(self, rows: int, columns: int) -> Array:
        start, self._taken = self._taken, self._taken + rows * columns
        return self._memory[:, start : self._taken].reshape(4, rows, columns)

    def views(self) -> Iterator[tuple[str, Array]]:
        """Each weight by name: its value, gradient and moments, in the shape that torch has."""
        for index, layer in enumerate(self.layers):
            for kind, view in layer.views.items():
                yield f"{self.name}.{index}.{kind}", view

    def step(self, learning_rate: float, step: int) -> None:
        adam_step(self._memory, learning_rate, step)
        self.refresh()

    def refresh(self) -> None:
        for layer in self.hidden[1:]:
            layer.refresh()

    def follow(self, other: "Network", tau: float) -> None:
        move_toward(self._values, other._values, tau)


class Pass:
    """The activations and gradients of one batch, allocated once.

    Any network of the same shape can use it. Reusing one keeps its memory in the CPU's cache.
    """

    def __init__(self, like: Network, inputs: Array) -> None:
        batch = len(inputs)
        self.inputs = inputs
        self._x = [inputs, *(zeros(batch, layer.width) for layer in like.layers)]
        self._d_x = [zeros(0, 0), *(zeros(batch, layer.width) for layer in like.layers)]
        self._scratch = zeros(max(like.widths), padded(batch, BLOCK))
        self.output, self.d_output = self._x[-1], self._d_x[-1]

    def forward(self, network: Network) -> Array:
        x = self._x
        for index, layer in enumerate(network.layers):
            layer.forward(x[index], x[index + 1])
        return self.output

    def backward_to_weights(self, network: Network) -> None:
        """From `d_output` to the gradient of every weight."""
        x, d_x = self._x, self._d_x
        for index in range(len(network.layers) - 1, -1, -1):
            layer = network.layers[index]
            layer.weight_gradients(x[index], d_x[index + 1], self._scratch)
            if index:
                layer.backward(x[index], d_x[index + 1], d_x[index])

    def backward_to_action(self, network: Network, d_action: Array) -> None:
        """From `d_output` to the gradient of the last inputs. The weights get none."""
        x, d_x = self._x, self._d_x
        for index in range(len(network.layers) - 1, 0, -1):
            network.layers[index].backward(x[index], d_x[index + 1], d_x[index])
        network.hidden[0].backward_to_last_inputs(d_x[1], d_action)
