"""The kinds of layer, each with a forward and a backward step over memory that it is given.

That memory never moves, so a method here is called once, and writes down the kernel calls that
every update then repeats.

Activations are (batch, width) matrices whose width is padded with zeros to whole strips. The
padding's weights are zero and so are their gradients, so it stays zero.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sac_cli.agent.weights import MOMENTS_RATE
from sac_cli.jit.plan import Plan
from sac_cli.learners.fused.kernels.batch_norm import unit_columns
from sac_cli.learners.fused.kernels.optimiser import GRADIENT, VALUE, move_toward
from sac_cli.learners.fused.kernels.products import (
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
from sac_cli.learners.fused.kernels.subsets import subset_sums, subset_totals
from sac_cli.state import Array

# Gives a (4, rows, columns) piece of a network's memory: values, gradients and Adam's moments.
Take = Callable[[int, int], Array]


class Dense(NamedTuple):
    """Whether a layer's x, and its d_y, are without the zeros that a ReLU leaves."""

    x: bool
    d_y: bool


class Hidden:
    """y = x W + b. W is kept as (inputs, outputs), so that its rows run along y."""

    def __init__(
        self, inputs: int, outputs: int, strip: int, take: Take, dense: Dense, own_strip: int = 0
    ) -> None:
        """`strip` is that of x, and of y unless it has a narrower one of its own."""
        self.outputs, self.width = outputs, padded(outputs, own_strip or strip)
        pays = min(inputs, outputs) >= 16  # For compiling one more kernel.
        self._x_times, self._d_y_times, self._some_d_y_times = (
            product_kernel(own_strip or strip, pays and each) for each in (*dense, False)
        )
        weights, biases = take(inputs, self.width), take(1, self.width)
        self._weight, self._d_weight = weights[VALUE], weights[GRADIENT]
        self._bias, self._d_bias = biases[VALUE], biases[GRADIENT, 0]
        self._transposed = working_matrix(outputs, padded(inputs, strip))
        self.views = {"weight": weights[..., :outputs].mT, "bias": biases[:, 0, :outputs]}

    def forward(self, plan: Plan, x: Array, y: Array, finish: int) -> None:
        plan.call(self._x_times, x, self._weight, y, finish, self._bias)

    def backward(
        self, plan: Plan, x: Array, d_y: Array, d_x: Array, finish: int, every_row: bool
    ) -> None:
        """d_x = d_y Wᵀ. With MASK it goes on back through the ReLU that gave x.

        Unless `every_row` has a gradient, many of d_y's are zero.
        """
        product = self._d_y_times if every_row else self._some_d_y_times
        plan.call(product, d_y, self._transposed, d_x, finish, x)

    def backward_to_last_inputs(self, plan: Plan, d_y: Array, d_x: Array) -> None:
        """For a first layer: d_x = d_y Wᵀ for only as many of the last inputs as d_x has."""
        rows = self._weight[-d_x.shape[1] :]
        plan.call(dot_products, d_y, rows, np.zeros(len(rows), np.float32), d_x)

    def weight_gradients(self, plan: Plan, x: Array, d_y: Array, scratch: Array) -> None:
        """d_W = xᵀ d_y, and d_b = the sum of d_y's rows."""
        plan.call(transpose, x, scratch)
        plan.call(self._x_times, scratch, d_y, self._d_weight, PLAIN, x)
        plan.call(column_sums, d_y, self._d_bias)

    def backward_from_scalar(
        self, plan: Plan, x: Array, y: Array, w: Array, d_q: Array, d_x: Array
    ) -> None:
        """`backward` for a layer that feeds one number, q = y·w + c.

        There d_y is d_q wᵀ where y > 0, a mask between two vectors, and is never written out.
        """
        plan.call(subset_sums, d_q, y, w[0], self._transposed, d_x, MASK, x)

    def weight_gradients_from_scalar(
        self, plan: Plan, x: Array, y: Array, w: Array, d_q: Array, scratch: Array
    ) -> None:
        """`weight_gradients` for such a layer. The sums give d_Wᵀ."""
        d_transposed = zeros(*self._transposed.shape)
        plan.call(transpose, y, scratch)
        plan.call(subset_sums, w[0], scratch, d_q, x, d_transposed, PLAIN, x)
        plan.call(transpose, d_transposed, self._d_weight)
        plan.call(subset_totals, w, y, d_q, self._d_bias[None])

    def refresh(self, plan: Plan) -> None:
        """Must follow every change of W, before the next `backward`."""
        plan.call(transpose, self._weight, self._transposed)


class Normalised(Hidden):
    """z = x W, with columns of unit length. Batch normalisation follows, and b is its offset."""

    def __init__(self, inputs: int, outputs: int, strip: int, take: Take, dense: Dense) -> None:
        super().__init__(inputs, outputs, strip, take, dense)
        affine, moments = take(2, self.width), take(2, self.width)
        self.affine, self.d_affine = affine[VALUE], affine[GRADIENT]
        # The running moments have no gradient, so Adam passes over them.
        self.running_moments, self.latest_moments = moments[VALUE], zeros(2, self.width)
        self.views |= {"gain": affine[:, 0, :outputs], "bias": affine[:, 1, :outputs]}
        self.views |= {"mean": moments[:1, 0, :outputs], "variance": moments[:1, 1, :outputs]}

    def weight_gradients(self, plan: Plan, x: Array, d_y: Array, scratch: Array) -> None:
        plan.call(transpose, x, scratch)
        plan.call(self._x_times, scratch, d_y, self._d_weight, PLAIN, x)

    def settle(self, plan: Plan) -> None:
        running, latest = self.running_moments.ravel(), self.latest_moments.ravel()
        plan.call(move_toward, running, latest, MOMENTS_RATE)
        plan.call(unit_columns, self._weight, zeros(1, self.width)[0])


class Output:
    """y = x Wᵀ + b. It has few outputs, so W is kept as (outputs, inputs), with rows along x."""

    def __init__(self, inputs: int, outputs: int, strip: int, take: Take) -> None:
        self.width = outputs
        self._product = product_kernel(strip, False)
        weights, biases = take(outputs, padded(inputs, strip)), take(1, outputs)
        self.weight, self._d_weight = weights[VALUE], weights[GRADIENT]
        self._bias, self._d_bias = biases[VALUE, 0], biases[GRADIENT, 0]
        self.views = {"weight": weights[..., :inputs], "bias": biases[:, 0]}

    def forward(self, plan: Plan, x: Array, y: Array, finish: int) -> None:
        plan.call(dot_products, x, self.weight, self._bias, y)

    def backward(
        self, plan: Plan, x: Array, d_y: Array, d_x: Array, finish: int, every_row: bool
    ) -> None:
        """d_x = d_y W. With MASK it goes on back through the ReLU that gave x."""
        plan.call(self._product, d_y, self.weight, d_x, finish, x)

    def weight_gradients(self, plan: Plan, x: Array, d_y: Array, scratch: Array) -> None:
        """d_W = d_yᵀ x, and d_b = the sum of d_y's rows."""
        plan.call(transpose, d_y, scratch)
        plan.call(self._product, scratch, x, self._d_weight, PLAIN, x)
        plan.call(column_sums, d_y, self._d_bias)
