"""The deterministic policy as an ONNX file."""

from pathlib import Path
from typing import Any, assert_never

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from sac_cli.agent import steps
from sac_cli.agent.normalisation import OBSERVATION_LIMIT
from sac_cli.agent.policy import Policy
from sac_cli.envs.spaces import ActionSpec
from sac_cli.errors import RunError, UsageError
from sac_cli.state import Array
from sac_cli.storage.files import write_atomically

# Old enough for embedded runtimes, and the operators used have not changed since.
_OPSET, _IR_VERSION = 13, 7


def export(policy: Policy, path: Path, overwrite: bool = True) -> float:
    """Write the file once it has been checked. Returns its largest difference from the policy."""
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise UsageError(f"out={path} must name a file that ends in .onnx.")
    content = _model(policy).SerializeToString()
    if not overwrite and path.is_file() and path.read_bytes() != content:
        raise UsageError(
            f"{path} holds another policy. Name a new out=, or out={path} to replace it."
        )
    difference = _check(content, policy)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another out=.") from None
    return difference


def input_type(policy: Policy) -> np.dtype[Any]:
    """float32, unless its steps are too coarse for an entry that varies as little as 1e9 ± 1."""
    mean, scale = _units(policy)
    coarse = np.spacing(abs(mean).astype(np.float32)) * scale > 0.5  # In standard deviations.
    return np.dtype(np.float64 if coarse.any() else np.float32)


def _units(policy: Policy) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the inverse deviation of the observations, as far as the policy knows them."""
    first = policy.steps[0]
    return (
        (first.mean, first.scale)
        if isinstance(first, steps.Standardise)
        else (np.zeros(1), np.ones(1))
    )


class _Graph:
    """A chain of nodes, each of which takes the result of the one before."""

    def __init__(self, input_type: np.dtype[Any]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._input_type = input_type

    def add(self, step: steps.Step) -> None:
        match step:
            case steps.Standardise(mean, scale):
                rounded = mean.astype(self._input_type)
                self._apply("Sub", rounded)
                if self._input_type == np.float64:
                    self._apply("Cast", to=TensorProto.FLOAT)
                else:
                    self._apply("Sub", (mean - rounded).astype(np.float32))
                self._apply("Mul", scale)
                self._apply("Clip", *(np.array(s * OBSERVATION_LIMIT, np.float32) for s in (-1, 1)))
            case steps.Linear(weight, bias):
                self._apply("Gemm", weight, bias)
            case steps.Activation("silu"):  # x × sigmoid(x)
                x = self.nodes[-1].output[0]
                self._apply("Sigmoid")
                self._apply("Mul")
                self.nodes[-1].input.append(x)
            case steps.Activation(name):
                self._apply(name.title())
            case steps.SquashedGaussian(actions):
                for constant in self.constants[-2:]:  # Of the last layer, keep the means alone.
                    means = numpy_helper.to_array(constant)[..., :actions]
                    constant.CopyFrom(numpy_helper.from_array(means, constant.name))
                self._apply("Tanh")
            case steps.Rescale(space):
                centre, half_width, _, _ = space.scaling
                self._apply("Mul", half_width.astype(np.float32))
                self._apply("Add", centre.astype(np.float32))
                for operator, bound in zip(("Max", "Min"), _inward_bounds(space), strict=True):
                    self._apply(operator, bound)
                if len(space.shape) != 1:
                    self._apply("Reshape", np.array([-1, *space.shape], np.int64))
            case _:
                assert_never(step)

    def _apply(self, operator: str, *operands: np.ndarray, **attributes: Any) -> None:
        inputs = [self.nodes[-1].output[0] if self.nodes else "observation"]
        for operand in operands:
            inputs.append(f"constant_{len(self.constants)}")
            self.constants.append(numpy_helper.from_array(operand, inputs[-1]))
        outputs = [f"{operator.lower()}_{len(self.nodes)}"]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))


def _model(policy: Policy) -> onnx.ModelProto:
    action, graph = policy.spaces.action, _Graph(input_type(policy))
    for step in policy.steps:
        graph.add(step)
    graph.nodes[-1].output[0] = "action"
    ends = [
        [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(kind), ["batch", *shape]
            )
        ]
        for name, kind, shape in (
            ("observation", input_type(policy), (policy.spaces.observation.size,)),
            ("action", np.dtype(np.float32), action.shape),
        )
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "policy", ends[0], ends[1], graph.constants),
        producer_name="sac-cli",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


def _inward_bounds(action: ActionSpec) -> tuple[Array, Array]:
    """The nearest float32 values that are inside the bounds."""
    _, _, exact_low, exact_high = action.scaling
    low, high = exact_low.astype(np.float32), exact_high.astype(np.float32)
    low = np.where(low < exact_low, np.nextafter(low, np.float32(np.inf)), low)
    high = np.where(high > exact_high, np.nextafter(high, np.float32(-np.inf)), high)
    for index in np.flatnonzero(low > high):
        raise UsageError(
            f"No float32 lies between the action bounds {action.low[index]} and "
            f"{action.high[index]}, and the file's output is float32. Use load_policy instead, or "
            "train with actions relative to that offset."
        )
    return low, high


def _check(content: bytes, policy: Policy) -> float:
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    action, random = policy.spaces.action, np.random.default_rng(0)
    _, half_width, low, high = action.scaling
    rounding = 2 * np.spacing(np.maximum(abs(low), abs(high)).astype(action.dtype)).astype(float)
    rounding = np.maximum(rounding, 2 * np.spacing(np.maximum(abs(low), abs(high)).astype("f4")))
    largest = 0.0
    for batch, scale in ((1, 0.0), (100, 0.1), (300, 1.0), (100, 10.0)):
        inputs = scale * random.standard_normal((batch, policy.spaces.observation.size), np.float32)
        mean, inverse = _units(policy)  # In the environment's, or all might be clipped alike.
        inputs = (mean + inputs / np.where(inverse > 0, inverse, 1)).astype(input_type(policy))
        (actual,) = session.run(None, {"observation": inputs})
        actual = actual.reshape(batch, -1).astype(float)
        error = np.abs(actual - action.scale(policy.act(inputs.astype(float))).reshape(batch, -1))
        if not np.all((error <= 1e-3 * half_width + rounding) & (low <= actual) & (actual <= high)):
            raise RunError(
                f"The ONNX model differs from the policy by up to {error.max():.3g}, so it was not "
                "written. Use load_policy instead, and please report this."
            )
        largest = max(largest, float(error.max()))
    return largest
