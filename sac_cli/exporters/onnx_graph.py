"""The acting policy's steps as ONNX nodes."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, assert_never

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sac_cli.agent import steps
from sac_cli.agent.layout import Camera
from sac_cli.agent.normalisation import OBSERVATION_LIMIT
from sac_cli.agent.policy import Policy
from sac_cli.agent.weights import NORM_EPSILON
from sac_cli.envs.spaces.actions import ActionPart, ActionSpec
from sac_cli.envs.spaces.masks import MASK
from sac_cli.exporters.interface import (
    OBSERVATION,
    REMEMBERED,
    input_name,
    inputs,
    inward_bounds,
    output_name,
)
from sac_cli.exporters.precision import output_type

# Old enough for embedded runtimes. A user's encoder gets the newest in which ours mean the same.
_OPSET, _OPSET_FOR_OWN = 13, 17
NO_CHOICE = np.iinfo(np.int64).min  # What a whole-numbered output holds in place of NaN.


def _integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _number(value: float) -> np.ndarray:
    return np.array(value, np.float32)


class Graph:
    """Each method takes the names of values, adds nodes, and returns the name of its result."""

    def __init__(self, policy: Policy) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.opset, self._policy = _OPSET, policy
        self._inputs = {port.name: port for port in inputs(policy)}
        self._run(policy.steps, OBSERVATION)

    def _run(self, described: Sequence[steps.Step], x: str) -> str:
        for step in described:
            x = self._step(step, x)
        return x

    def _step(self, step: steps.Step, x: str) -> str:
        node = self._node
        match step:
            case steps.Standardise(mean, scale):
                x = node("Sub", x, rounded := mean.astype(self._inputs[OBSERVATION].dtype))
                if rounded.dtype == np.float64:
                    x = node("Cast", x, to=TensorProto.FLOAT)
                else:
                    x = node("Sub", x, (mean - rounded).astype(np.float32))
                limits = _number(-OBSERVATION_LIMIT), _number(OBSERVATION_LIMIT)
                x = node("Clip", node("Mul", x, scale), *limits)
            case steps.Linear(weight, bias):
                x = node("Gemm", x, weight, bias)
            case steps.Activation("silu"):
                x = node("Mul", node("Sigmoid", x), x)
            case steps.Activation(name):
                x = node(name.title(), x)
            case steps.LayerNorm():
                x = node("Sub", x, node("ReduceMean", x, axes=[1]))
                variance = node("ReduceMean", node("Mul", x, x), axes=[1])
                x = node("Div", x, node("Sqrt", node("Add", variance, _number(NORM_EPSILON))))
            case steps.Pixels(scale, offset):
                x = node("Add", node("Mul", x, scale), _number(offset))
            case steps.Convolve(weight, bias, stride, shape):
                x = node("Conv", self._reshape(x, *shape), weight, bias, strides=[stride] * 2)
                x = node("Flatten", x)
            case steps.SideBySide(vectors, cameras):
                results = [self._run(vectors, x)] if self._policy.layout.policy_width else []
                results += [self._run(its, self._shrink(camera)) for camera, its in cameras]
                x = node("Concat", *results, axis=1)
            case steps.Own():
                x = self._own(step, x)
            case steps.Sample(space):
                x = self._sample(space, x)
            case steps.Rescale(space):
                flag = self._zero_or_nan()
                if self._policy.layout.history > 1:
                    node("Add", x, flag, output=REMEMBERED)
                for part, place in space.places.items():
                    self._rescale(part, self._slice(x, place) if len(space.parts) > 1 else x, flag)
            case _:
                assert_never(step)
        return x

    def _zero_or_nan(self) -> str:
        """For each row of the batch, NaN if any of its inputs is not finite, and else 0.

        Clipping, ReLU and the choice of a largest logit would each hide such a value.
        """
        node, flag = self._node, np.zeros(1, np.float32)
        result: Any = flag
        for name, dtype, shape, _ in self._inputs.values():
            if dtype.kind == "f":
                x = name if dtype == np.float32 else node("Cast", name, to=TensorProto.FLOAT)
                x = x if len(shape) == 1 else node("Flatten", x)
                result = node("Gemm", x, np.zeros((math.prod(shape), 1), np.float32), result)
        return node("Identity", flag) if result is flag else str(result)

    def _shrink(self, camera: Camera) -> str:
        """`Image.shrink`, with the sums over bins as two products."""
        node, image = self._node, camera.part.image
        assert image is not None
        x = node("Cast", input_name(camera.part), to=TensorProto.FLOAT)
        if image.black:
            x = node("Sub", x, _number(image.black))
        x = node("Transpose", self._reshape(x, *image.grid[1:]), perm=[0, 3, 1, 2])
        rows, columns = (
            np.eye(side, dtype=np.float32).repeat(np.diff(image.bins(axis)), axis=1)
            for axis, side in enumerate(image.sides)
        )
        x = node("Div", node("MatMul", node("MatMul", rows, x), columns.T), image.divisor())
        x = node("Clip", node("Round", x), _number(0), _number(255))
        return self._reshape(x, camera.columns.stop - camera.columns.start)

    def _own(self, step: steps.Own, x: str) -> str:
        """`OwnEncoder.forward`, around the graph that torch makes of the user's module."""
        node, layout, self.opset = self._node, self._policy.layout, _OPSET_FOR_OWN
        graph = onnx.compose.add_prefix(
            onnx.load_from_string(step.encoder.as_onnx(self.opset)), "own_"
        ).graph
        if layout.vectors:
            vectors = self._reshape(self._slice(x, slice(0, layout.actions.start)), layout.vectors)
        for number, (part, columns, shape) in enumerate(step.encoder.leaves()):
            values = self._slice(x if part.image else vectors, columns)
            values = node("Div", values, _number(255)) if part.image else values
            node("Identity", self._reshape(values, *shape), output=f"own_{number}th")
        self.nodes += graph.node
        self.constants += graph.initializer
        features = self._reshape("own_features", layout.history * step.encoder.description.features)
        return node("Concat", features, self._slice(x, layout.actions), axis=1)

    def _sample(self, space: ActionSpec, head: str) -> str:
        node, size = self._node, space.continuous
        if not space.choices:  # Of the last layer, keep the means alone.
            for constant in self.constants[-2:]:
                means = numpy_helper.to_array(constant)[..., :size]
                constant.CopyFrom(numpy_helper.from_array(means, constant.name))
            return node("Tanh", head)
        entries = [node("Tanh", self._slice(head, slice(0, size)))] if size else []
        logits = self._slice(head, slice(2 * size, size + space.size))
        if self._policy.needs_mask:
            logits = node("Where", MASK, logits, _number(-3e38))
        entries += [node("Hardmax", self._slice(logits, branch)) for branch in space.branches]
        return node("Concat", *entries, axis=1)

    def _rescale(self, part: ActionPart, x: str, zero_or_nan: str) -> None:
        node, name, dtype = self._node, output_name(part), output_type(part)
        centre, half_width, low, high = part.scaling
        if part.counts:
            ends = np.cumsum((0, *part.counts))
            chosen = (self._slice(x, slice(*each)) for each in pairwise(ends))
            x = node("Concat", *(node("ArgMax", each, axis=1) for each in chosen), axis=1)
            x = node("Add", x, np.array(part.low, np.int64))
        elif dtype == np.float32:
            x = node("Add", node("Mul", x, half_width.astype("f4")), centre.astype("f4"))
            lowest, highest = inward_bounds(part)
            x = node("Add", node("Min", node("Max", x, lowest), highest), zero_or_nan)
        else:
            x = node("Cast", x, to=TensorProto.DOUBLE)
            x = node("Add", node("Mul", x, half_width), centre)
            x = node("Min", node("Max", x, low), high)
            x = node("Add", x, node("Cast", zero_or_nan, to=TensorProto.DOUBLE))
            if part.is_rounded:
                x = node("Cast", node("Round", x), to=TensorProto.INT64)
        if dtype == np.int64:
            x = node("Where", node("IsNaN", zero_or_nan), _integers(NO_CHOICE), x)
        if len(part.shape) != 1:
            self._reshape(x, *part.shape)
        self.nodes[-1].output[0] = name

    def _slice(self, x: str, columns: slice) -> str:
        return self._node(
            "Slice", x, _integers(columns.start), _integers(columns.stop), _integers(1)
        )

    def _reshape(self, x: str, *shape: int) -> str:
        return self._node("Reshape", x, _integers(-1, *shape))

    def _node(
        self, operator: str, *operands: str | np.ndarray, output: str = "", **attributes: Any
    ) -> str:
        inputs = []
        for operand in operands:
            inputs.append(
                operand if isinstance(operand, str) else f"constant_{len(self.constants)}"
            )
            if not isinstance(operand, str):
                self.constants.append(numpy_helper.from_array(operand, inputs[-1]))
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
