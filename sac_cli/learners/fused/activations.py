"""What follows a hidden layer's product: any layer normalisation, and the activation."""

from sac_cli.jit.plan import Plan
from sac_cli.learners.fused.kernels import layer_norm
from sac_cli.learners.fused.kernels.products import ADD_BIAS, ADD_BIAS_AND_RELU, MASK, zeros
from sac_cli.state import Array


class Relu:
    """For one layer of one pass. The products apply it themselves, as they finish."""

    finish_backward = MASK

    def __init__(self, width: int, normal: Array | None) -> None:
        """`normal` is memory for the normalised values, if the layer is normalised."""
        self._width, self._normal = width, normal
        self.finish_forward = ADD_BIAS_AND_RELU if normal is None else ADD_BIAS

    def forward(self, plan: Plan, y: Array) -> None:
        if self._normal is not None:
            self._scale = zeros(1, len(y))[0]
            plan.call(layer_norm.forward, self._width, y, self._normal, self._scale)

    def backward(self, plan: Plan, d_y: Array) -> None:
        if self._normal is not None:
            plan.call(layer_norm.backward, self._width, d_y, self._normal, self._scale)
