"""The two kinds of layer, each with a forward and a backward step over memory that it is given.

That memory never moves, so a method here is called once, and returns the kernel calls that every
update then repeats.

Activations are (batch, width) matrices whose width is padded with zeros to whole strips. The
padding's weights are zero and so are their gradients, so it stays zero.
"""

from collections.abc import Callable

import numpy as np

from sac_cli.learners.fused.optimiser import GRADIENT, VALUE
from sac_cli.learners.fused.plan import Step, bind
from sac_cli.learners.fused.products import (
    ADD_BIAS,
    ADD_BIAS_AND_RELU,
    MASK,
    PLAIN,
    column_sums,
    dot_products,
    padded,
    product_kernel,
    transpose,
    working_matrix,
    zeros,
)
from sac_cli.learners.fused.subsets import subset_sums, subset_totals
from sac_cli.state import Array

# Gives a (4, rows, columns) piece of a network's memory: values, gradients and Adam's moments.
Take = Callable[[int, int], Array]


class Hidden:
    """y = relu(x W + b). W is kept as (inputs, outputs), so that its rows run along y."""

    def __init__(self, inputs: int, outputs: int, strip: int, take: Take) -> None:
        self.width = padded(outputs, strip)
        self._product = product_kernel(strip)
        weights, biases = take(inputs, self.width), take(1, self.width)
        self._weight, self._d_weight = weights[VALUE], weights[GRADIENT]
        self._bias, self._d_bias = biases[VALUE], biases[GRADIENT, 0]
        self._transposed = working_matrix(outputs, padded(inputs, strip))
        self.views = {"weight": weights[..., :outputs].mT, "bias": biases[:, 0, :outputs]}

    def forward(self, x: Array, y: Array, relu: bool) -> list[Step]:
        """Without `relu`, a layer normalisation follows, and brings its own."""
        finish = ADD_BIAS_AND_RELU if relu else ADD_BIAS
        return [bind(self._product, x, self._weight, y, finish, self._bias)]

    def backward(self, x: Array, d_y: Array, d_x: Array) -> list[Step]:
        """d_x = d_y Wᵀ, and on back through the ReLU that gave x."""
        return [bind(self._product, d_y, self._transposed, d_x, MASK, x)]

    def backward_to_last_inputs(self, d_y: Array, d_x: Array) -> list[Step]:
        """For a first layer: d_x = d_y Wᵀ for only as many of the last inputs as d_x has."""
        rows = self._weight[-d_x.shape[1] :]
        return [bind(dot_products, d_y, rows, np.zeros(len(rows), np.float32), d_x)]

    def weight_gradients(self, x: Array, d_y: Array, scratch: Array) -> list[Step]:
        """d_W = xᵀ d_y, and d_b = the sum of d_y's rows."""
        return [
            bind(transpose, x, scratch),
            bind(self._product, scratch, d_y, self._d_weight, PLAIN, x),
            bind(column_sums, d_y, self._d_bias),
        ]

    def backward_from_scalar(
        self, x: Array, y: Array, w: Array, d_q: Array, d_x: Array
    ) -> list[Step]:
        """`backward` for a layer that feeds one number, q = y·w + c.

        There d_y is d_q wᵀ where y > 0, a mask between two vectors, and is never written out.
        """
        return [bind(subset_sums, d_q, y, w[0], self._transposed, d_x, MASK, x)]

    def weight_gradients_from_scalar(
        self, x: Array, y: Array, w: Array, d_q: Array, scratch: Array
    ) -> list[Step]:
        """`weight_gradients` for such a layer. The sums give d_Wᵀ."""
        d_transposed = zeros(*self._transposed.shape)
        return [
            bind(transpose, y, scratch),
            bind(subset_sums, w[0], scratch, d_q, x, d_transposed, PLAIN, x),
            bind(transpose, d_transposed, self._d_weight),
            bind(subset_totals, w, y, d_q, self._d_bias[None]),
        ]

    def refresh(self) -> list[Step]:
        """Must follow every change of W, before the next `backward`."""
        return [bind(transpose, self._weight, self._transposed)]


class Output:
    """y = x Wᵀ + b. It has few outputs, so W is kept as (outputs, inputs), with rows along x."""

    def __init__(self, inputs: int, outputs: int, strip: int, take: Take) -> None:
        self.width = outputs
        self._product = product_kernel(strip)
        weights, biases = take(outputs, padded(inputs, strip)), take(1, outputs)
        self.weight, self._d_weight = weights[VALUE], weights[GRADIENT]
        self._bias, self._d_bias = biases[VALUE, 0], biases[GRADIENT, 0]
        self.views = {"weight": weights[..., :inputs], "bias": biases[:, 0]}

    def forward(self, x: Array, y: Array) -> list[Step]:
        return [bind(dot_products, x, self.weight, self._bias, y)]

    def backward(self, x: Array, d_y: Array, d_x: Array) -> list[Step]:
        """d_x = d_y W, and on back through the ReLU that gave x."""
        return [bind(self._product, d_y, self.weight, d_x, MASK, x)]

    def weight_gradients(self, x: Array, d_y: Array, scratch: Array) -> list[Step]:
        """d_W = d_yᵀ x, and d_b = the sum of d_y's rows."""
        return [
            bind(transpose, d_y, scratch),
            bind(self._product, scratch, x, self._d_weight, PLAIN, x),
            bind(column_sums, d_y, self._d_bias),
        ]
