"""The deterministic policy as C99: a source file and its header, with no heap and only libm."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any, assert_never

import jinja2
import numpy as np

from sac_cli.agent import steps
from sac_cli.agent.normalisation import OBSERVATION_LIMIT
from sac_cli.agent.policy import Policy
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.errors import UsageError
from sac_cli.exporters import interface
from sac_cli.exporters.precision import input_type, output_type
from sac_cli.state import LARGEST_FLOAT32

_ACTIVATIONS = {
    "relu": "x > 0.0f ? x : 0.0f",
    "tanh": "tanhf(x)",
    "elu": "x > 0.0f ? x : expm1f(x)",
    "silu": "x * (1.0f + tanhf(0.5f * x)) * 0.5f",
}
_LARGEST_WHOLE_FLOAT = 2**24


def files(policy: Policy, path: Path, about: Mapping[str, str]) -> dict[Path, bytes]:
    name = path.stem
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise UsageError(
            f"The file's name becomes the function's, and C cannot have one called {name}. "
            "Use letters, digits and _, as in out=my_policy.c."
        )
    if name in _reserved_names():
        raise UsageError(
            f"The file's name becomes the function's, which cannot be called {name}: C, C++ or "
            f"their libraries use that name. Choose another, such as out={name}_policy.c."
        )
    if input_type(policy) != np.float32:
        if policy.trained_range is None:
            raise UsageError(
                "A float would lose detail of the observations, unless they are float32 already, "
                "which this earlier checkpoint does not say. Train on for an episode with init=, "
                "which records it, or export it with out=policy.onnx."
            )
        raise _beyond("an observation whose detail a float would lose, as of 5,400,000 ± 2")
    program = _Program(name)
    for step in policy.steps:
        program.add(step)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["comment"] = _comment
    facts = {
        "name": name,
        "policy": policy,
        "program": program,
        "about": about,
        "ports": list(describe(policy)),
        "ranges": list(_ranges(policy)),
        "sound": program.sound_range(policy),
        "inputs": policy.layout.vectors + policy.spaces.action.choices * policy.needs_mask,
        "outputs": sum(len(part.low) for part in policy.spaces.action.parts),
        "limit": _float(OBSERVATION_LIMIT),
    }
    return {
        file: templates.get_template(f"policy{suffix}.jinja").render(facts).encode()
        for suffix, file in ((".c", path), (".h", path.with_suffix(".h")))
    }


def _reserved_names() -> set[str]:
    lines = package_files(__package__).joinpath("reserved_c_names.txt").read_text().splitlines()
    return {name for line in lines if not line.startswith("#") for name in line.split()}


def _ranges(policy: Policy) -> Iterator[str]:
    """A line for each input, with what training saw of it."""
    if trained := policy.trained_range:
        for index, (low, high) in enumerate(zip(trained.low, trained.high, strict=True)):
            name = policy.spaces.observation.name_of(index)
            meaning = "" if name == f"observation[{index}]" else f"  {name}"
            yield f"observation[{index}]  from {low!s} to {high!s}{meaning}"


def describe(policy: Policy) -> Iterator[str]:
    seen = [(part.size, interface.label(part)) for part in policy.spaces.observation.parts]
    if policy.needs_mask:
        seen += [
            (p.size, f"mask of {p.name}, 1 if allowed")
            for p in policy.spaces.action.parts
            if p.counts
        ]
    acted = [
        (len(part.low), f"{part.name}, {interface.bounds(part)}")
        for part in policy.spaces.action.parts
    ]
    for array, stretches in (("observation", seen), ("action", acted)):
        start = 0
        for size, meaning in stretches:
            yield f"{array}[{start}:{(start := start + size)}]  {meaning}"


def _beyond(what: str) -> UsageError:
    return UsageError(f"C cannot express {what}. Export it with out=policy.onnx.")


def _comment(text: str) -> str:
    """A user's words can neither end the comment nor form a trigraph."""
    return re.sub(r"[^ -~]|[*?\\]", "_", text)


def _float(value: Any) -> str:
    return np.format_float_scientific(np.float32(value), trim="0", exp_digits=1) + "f"


class _Program:
    """The statements pass one vector through `x` and `y`, which trade places at each layer."""

    def __init__(self, name: str) -> None:
        self.tables: list[str] = []
        self.statements: list[str] = []
        self.uses: set[str] = set()  # C warns of a function that is never called.
        self.activation, self.widest = "", 1
        self._name, self._in, self._out = name, "x", "y"

    def add(self, step: steps.Step) -> None:
        match step:
            case steps.Standardise(mean, scale):
                tables = map(self._table, (mean, mean - mean.astype(np.float32), scale))
                self._call("standardise", self._in, *tables, len(mean))
            case steps.Linear(weight, bias):
                self.widest = max(self.widest, *weight.shape)
                self._call(
                    "linear",
                    self._in,
                    self._table(weight.T),
                    self._table(bias),
                    *weight.shape,
                    self._out,
                )
                self._in, self._out, self._width = self._out, self._in, len(bias)
            case steps.Activation(name):
                self.activation = _ACTIVATIONS[name]
                self._call("activate", self._in, self._width)
            case steps.Sample(space):
                self._sample(space)
            case steps.Rescale(space):
                self._rescale(space)
            case steps.Own():
                raise _beyond("your own encoder")
            case steps.SideBySide(cameras=cameras):
                raise _beyond("a policy that sees images" if cameras else "your own encoder")
            case steps.Pixels() | steps.Convolve() | steps.LayerNorm():
                raise _beyond("a policy that sees images")
            case _:
                assert_never(step)

    def sound_range(self, policy: Policy) -> tuple[str, ...]:
        """Tables of the lowest and the highest sound inputs: the trained range, and as much again
        on each side. There are none if the run did not record that range."""
        if policy.trained_range is None:
            return ()
        low, high = (end.astype(float) for end in policy.trained_range[:2])
        ends = low - (high - low), high + (high - low)
        return tuple(self._table(end.clip(-LARGEST_FLOAT32, LARGEST_FLOAT32)) for end in ends)

    def _sample(self, space: ActionSpec) -> None:
        if space.continuous:
            self._call("squash", self._in, space.continuous, "chosen")
        if space.choices:
            logits, into = f"{self._in} + {2 * space.continuous}", f"chosen + {space.continuous}"
            self._call("choose", logits, "mask", self._table(space.counts), len(space.counts), into)

    def _rescale(self, space: ActionSpec) -> None:
        start = 0
        for part, place in space.places.items():
            source, size, into = f"chosen + {place.start}", len(part.low), f"action + {start}"
            if (part.counts or part.is_rounded) and max(
                map(abs, part.low + part.high)
            ) > _LARGEST_WHOLE_FLOAT:
                raise _beyond(f"whole numbers as large as those of {part.name} in a float")
            if output_type(part) == np.float64:
                raise _beyond(f"{part.name} in a float, whose steps are coarse beside its range")
            if part.counts:
                self._call(
                    "number", source, self._table(part.counts), self._table(part.low), size, into
                )
            else:
                tables = map(self._table, (*part.scaling[:2], *interface.inward_bounds(part)))
                self._call("rescale", source, *tables, int(part.is_rounded), size, into)
            start += size

    def _call(self, function: str, *arguments: object) -> None:
        self.uses.add(function)
        self.statements.append(f"{self._name}_{function}({', '.join(map(str, arguments))});")

    def _table(self, values: Any) -> str:
        name, flat = f"{self._name}_table{len(self.tables)}", np.ravel(values)
        kind, spell = ("long", str) if flat.dtype.kind == "i" else ("float", _float)
        lines = textwrap.fill(
            ", ".join(map(spell, flat)),
            100,
            initial_indent="    ",
            subsequent_indent="    ",
            break_on_hyphens=False,
        )
        self.tables.append(f"static const {kind} {name}[{len(flat)}] = {{\n{lines}\n}};")
        return name
