"""What an exported policy takes and gives."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sac_cli.agent.policy import Policy
from sac_cli.envs.spaces.actions import ActionPart
from sac_cli.envs.spaces.masks import MASK
from sac_cli.envs.spaces.observations import Part
from sac_cli.exporters.precision import input_type, output_type
from sac_cli.state import Array, float32_above, float32_below

OBSERVATION, REMEMBERED = "observation", "past_action"


class Port(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # After the batch.
    contents: tuple[str, ...] = ()


def input_name(image: Part) -> str:
    return ".".join((OBSERVATION, *map(str, image.path))) if image.path else "image"


def output_name(part: ActionPart) -> str:
    return ".".join(("action", *map(str, part.path)))


def inward_bounds(action: ActionPart) -> tuple[Array, Array]:
    """The nearest float32 values that are inside the bounds."""
    _, _, low, high = action.scaling
    return float32_above(low), float32_below(high)


def label(part: Part) -> str:
    return part.name + ", one-hot" * (part.kind == "discrete")


def bounds(part: ActionPart) -> str:
    low, high = (
        f"{b[0]:g}" if len(set(b)) == 1 else f"[{', '.join(f'{x:g}' for x in b)}]"
        for b in (part.low, part.high)
    )
    return f"from {low} to {high}"


def inputs(policy: Policy) -> Iterator[Port]:
    layout = policy.layout
    if layout.policy_width:
        yield Port(OBSERVATION, input_type(policy), (layout.policy_width,), (*_contents(policy),))
    for part, *_ in layout.cameras:
        assert part.image is not None
        port = Port(input_name(part), np.dtype(part.image.dtype), part.shape)
        if layout.history > 1:
            port = port._replace(shape=(layout.history, *part.shape), contents=("oldest first",))
        yield port
    if policy.needs_mask:
        yield Port(MASK, np.dtype(bool), (policy.spaces.action.choices,), _choices(policy))


def outputs(policy: Policy) -> Iterator[Port]:
    for part in policy.spaces.action.parts:
        yield Port(output_name(part), output_type(part), part.shape, (bounds(part),))
    if policy.layout.history > 1:
        advice = (
            f"For the next calls' {OBSERVATION}.",
            "Before an episode's start, repeat its first observation, with zeros for this.",
        )
        yield Port(REMEMBERED, np.dtype("f4"), (policy.spaces.action.size,), advice)


def trained_range(policy: Policy) -> dict[str, dict[str, list[float]]]:
    """The least and the most that training saw of each entry of the input `observation`."""
    if policy.trained_range is None or not policy.layout.policy_width:
        return {}
    low, high, _ = policy.trained_range
    spread = policy.layout.spread
    return {OBSERVATION: {"low": spread(low, -1).tolist(), "high": spread(high, 1).tolist()}}


def describe(policy: Policy) -> Iterator[str]:
    for kind, ports in (("Input ", inputs(policy)), ("Output", outputs(policy))):
        for name, dtype, shape, contents in ports:
            yield f"{kind}  {name:<11}  {dtype}, ({', '.join(map(str, ('batch', *shape)))})"
            yield from (f"          {line}" for line in contents)


def _contents(policy: Policy) -> Iterator[str]:
    layout, start = policy.layout, 0
    ages = range(layout.history - 1, -1, -1)
    stretches = [
        (part.size, label(part), age)
        for age in ages
        for part in policy.spaces.observation.parts
        if not part.image
    ]
    stretches += [(policy.spaces.action.size, REMEMBERED, age) for age in ages if age]
    for size, name, age in stretches:
        yield f"[{start}:{(start := start + size)}] {name}" + f", at step t-{age}" * bool(age)


def _choices(policy: Policy) -> tuple[str, ...]:
    space = policy.spaces.action
    return tuple(
        f"[{at.start - space.continuous}:{at.stop - space.continuous}] {part}"
        for part, at in space.places.items()
        if part.counts
    )
