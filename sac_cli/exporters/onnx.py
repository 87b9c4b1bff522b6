"""The deterministic policy as an ONNX file."""

import json
import math
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from sac_cli.agent.policy import Policy
from sac_cli.envs.spaces.actions import ActionPart
from sac_cli.envs.spaces.masks import MASK, read_mask
from sac_cli.errors import RunError
from sac_cli.exporters import interface
from sac_cli.exporters.onnx_graph import Graph
from sac_cli.exporters.precision import TOLERANCE, random_vectors
from sac_cli.state import Observation

_VALUES_IN_A_CHECK = 5_000_000
_CLOSE_CALLS = 0.02  # Of whole-numbered actions, which rounding errors can tip either way.


def model(policy: Policy, about: dict[str, str]) -> onnx.ModelProto:
    graph = Graph(policy)
    inputs, outputs = (
        [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(kind), ["batch", *shape]
            )
            for name, kind, shape, _ in ports(policy)
        ]
        for ports in (interface.inputs, interface.outputs)
    )
    opsets = [helper.make_opsetid("", graph.opset)]
    made = helper.make_model(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        producer_name="sac-cli",
        doc_string="\n".join(interface.describe(policy)),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
    )
    order = {port.name: port.contents for port in interface.inputs(policy)}
    bounds = {
        interface.output_name(p): {"low": p.low, "high": p.high} for p in policy.spaces.action.parts
    }
    facts = {"inputs": order, "bounds": bounds, "trained_range": interface.trained_range(policy)}
    helper.set_model_props(made, about | {key: json.dumps(fact) for key, fact in facts.items()})
    return made


def check(content: bytes, policy: Policy) -> float:
    """Returns the file's largest difference from the policy."""
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    random, space = np.random.default_rng(0), policy.spaces.action
    ports = {port.name: port for port in interface.inputs(policy)}
    most = max(_VALUES_IN_A_CHECK // sum(math.prod(port.shape) for port in ports.values()), 2)
    found, expected = [], []
    for batch, spread in ((1, 0.0), (100, 0.1), (300, 1.0), (100, 10.0)):
        feed, rows = _random_inputs(policy, ports, random, min(batch, most), spread)
        found.append(session.run(None, feed)[: len(space.parts)])
        expected.append(policy.act_on_rows(rows))
    actions = np.concatenate(expected)
    return max(
        _difference(part, np.concatenate(actual), part.scale(actions[:, place]))
        for (part, place), actual in zip(
            space.places.items(), zip(*found, strict=True), strict=True
        )
    )


def _random_inputs(
    policy: Policy,
    ports: dict[str, interface.Port],
    random: np.random.Generator,
    batch: int,
    spread: float,
) -> tuple[dict[str, Any], Observation]:
    """Observations as a user would feed them to the file, and the originals for the policy."""
    layout, space = policy.layout, policy.spaces.action
    rows: list[Any] = [random_vectors(policy, random, batch, spread)]
    feed = {interface.OBSERVATION: rows[0]}
    for part, *_ in layout.cameras:
        assert part.image is not None
        name, dtype, shape, _ = ports[interface.input_name(part)]
        black, white = part.image.black, part.image.white
        brightness = (white - black) * random.random((batch, *[1] * len(shape)))
        feed[name] = (black + brightness * random.random((batch, *shape))).astype(dtype)
        rows.append(part.image.shrink(feed[name]).reshape(batch, -1))
    if space.choices:
        allowed = random.random((batch, space.choices)) < 0.7 if policy.needs_mask else None
        feed[MASK] = read_mask(space, allowed, (batch,))
        rows.append(feed[MASK])
    in_their_types = {name: feed[name].astype(port.dtype) for name, port in ports.items()}
    return in_their_types, np.hstack(rows, dtype=float)


def _difference(part: ActionPart, actual: np.ndarray, expected: np.ndarray) -> float:
    _, half_width, low, high = part.scaling
    actual = actual.reshape(len(actual), -1).astype(float)
    error, size = abs(actual - expected.reshape(actual.shape)), np.maximum(abs(low), abs(high))
    is_whole = part.counts or part.is_rounded
    rounding = 0 if is_whole else 2 * np.spacing(size.astype(part.dtype)).astype(float)
    wrong = ~(error <= TOLERANCE * half_width + rounding)
    if wrong.mean() > _CLOSE_CALLS * bool(is_whole) or not np.all(
        (low <= actual) & (actual <= high)
    ):
        raise RunError(
            f"The ONNX model differs from the policy by up to {error.max():.3g}, so it was not "
            "written. Use load_policy instead, and please report this."
        )
    return float(error[~wrong].max())
