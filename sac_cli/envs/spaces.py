"""An environment's spaces as plain data, and the translation to and from the agent's vectors.

A checkpoint stores these descriptions, so a policy acts without its environment.
"""

import math
from collections.abc import Mapping, Sized
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.state import Array, Observation


class SpaceMismatch(ValueError):
    """An observation does not have the form that its space promises."""


def untracked(value: Any) -> Any:
    """A torch tensor as NumPy can read it, also if it has gradients or lies on a GPU."""
    return value.detach().cpu().numpy() if hasattr(value, "detach") else value


@dataclass(frozen=True)
class Part:
    """One leaf of an observation, and the stretch of the flat vector that it becomes."""

    path: tuple[str | int, ...]  # The keys and indices that lead to it.
    kind: str  # "box", "discrete", "text" or "one_of".
    shape: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()  # Discrete: the choices of each entry. Text: its greatest length.
    starts: tuple[int, ...] = ()  # Discrete: the first choice of each entry.
    characters: str = ""  # Text: the alphabet.
    options: tuple["ObservationSpec", ...] = ()  # One of: the alternatives.
    # How the replay buffer keeps it: as bytes, or in the float32 that the networks work in.
    dtype: str = field(default="float32", compare=False)

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    @cached_property
    def size(self) -> int:
        if self.kind == "one_of":
            return 1 + max(option.size for option in self.options)
        return math.prod(self.shape) if self.kind == "box" else sum(self.counts)

    def encode(self, observation: Any) -> Observation:
        """This part's stretch, with shape (size,), or (batch, size) for a batch."""
        value = observation
        try:
            for key in self.path:
                value = value[key]
        except (LookupError, TypeError):
            raise SpaceMismatch(f"{self.name} is missing") from None
        try:
            if self.kind == "box":
                return self._box(value) if self.dtype == "float32" else self._bytes(value)
            if self.kind == "discrete":
                return self._one_hot(value)
            return self._text(value) if self.kind == "text" else self._one_of(value)
        except SpaceMismatch:
            raise
        except (LookupError, TypeError, ValueError, RuntimeError, OverflowError) as error:
            raise SpaceMismatch(f"{self.name} does not fit its space ({error})") from None

    def _box(self, value: Any) -> Observation:
        array = np.array(untracked(value), np.float64)  # A copy: environments reuse their arrays.
        if array.shape == self.shape:
            return array.reshape(-1)
        if array.shape[1:] == self.shape:
            return array.reshape(len(array), math.prod(self.shape))
        if array.size == math.prod(self.shape) == 1:  # A lone number, with or without brackets.
            return array.reshape(1)
        raise SpaceMismatch(f"{self.name} has shape {array.shape}, but its space has {self.shape}")

    def _bytes(self, value: Any) -> Observation:
        numbers, limits = self._box(value), np.iinfo(self.dtype)
        if np.any(numbers != numbers.round().clip(limits.min, limits.max)):
            raise SpaceMismatch(f"{self.name} is {value}, but its space holds {self.dtype}")
        return numbers

    def _one_hot(self, value: Any) -> Observation:
        choices = self._box_of_integers(value) - self.starts
        if np.any((choices < 0) | (choices >= self.counts)):
            raise SpaceMismatch(f"{self.name} is {value}, which is outside its discrete space")
        encoded = np.zeros((*choices.shape[:-1], self.size))
        np.put_along_axis(encoded, choices + np.cumsum((0, *self.counts[:-1])), 1, axis=-1)
        return encoded

    def _box_of_integers(self, value: Any) -> NDArray[np.int64]:
        numbers = self._box(value)
        if np.any(numbers % 1 != 0):
            raise SpaceMismatch(f"{self.name} is {value}, but its space holds whole numbers")
        return numbers.astype(np.int64)

    def _text(self, value: Any) -> Observation:
        if not isinstance(value, str):
            return np.stack([self._text(str(item)) for item in value])
        encoded = np.full(self.size, len(self.characters), np.float64)
        encoded[: len(value)] = [self.characters.index(character) for character in value]
        return encoded

    def _one_of(self, value: Any) -> Observation:
        if isinstance(value[0], tuple):
            return np.stack([self._one_of(item) for item in value])
        inner = self.options[value[0]].flatten(value[1])
        padding = np.full(self.size - 1 - len(inner), inner[0])
        return np.concatenate([[value[0]], inner, padding])


@dataclass(frozen=True)
class ObservationSpec:
    """Flattens observations in the order of `gymnasium.spaces.flatten`."""

    parts: tuple[Part, ...]

    @cached_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def flatten(self, observation: Any) -> Observation:
        """A new array of shape (size,), or (batch, size) for a batch of observations."""
        first = self.parts[0]
        if not first.path:
            return first.encode(observation)
        is_dict = isinstance(first.path[0], str)
        if isinstance(observation, list) and (is_dict or {*map(type, observation)} == {tuple}):
            return np.stack([self.flatten(item) for item in observation])  # Whole observations.
        last = self.parts[-1].path[0]
        if isinstance(last, int) and isinstance(observation, Sized) and len(observation) > last + 1:
            raise SpaceMismatch(f"the observation has more than the {last + 1} parts of its space")
        stretches = [part.encode(observation) for part in self.parts]
        if len({stretch.shape[:-1] for stretch in stretches}) > 1:
            raise SpaceMismatch("the parts of the observation have different batch sizes")
        return np.concatenate(stretches, axis=-1)

    def name_of(self, index: int) -> str:
        """What the user calls the component at this index of the flat vector."""
        for part in self.parts:
            if index < part.size:
                break
            index -= part.size
        if part.kind != "box" or not part.shape:
            return part.name
        return f"{part.name}{[int(i) for i in np.unravel_index(index, part.shape)]}"

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "ObservationSpec":
        parts = tuple(
            Part(
                path=tuple(part["path"]),
                kind=part["kind"],
                shape=_integers(part["shape"], least=0),
                counts=_integers(part["counts"], least=1),
                starts=_integers(part["starts"], least=-math.inf),
                characters=str(part["characters"]),
                options=tuple(map(ObservationSpec.from_dict, part["options"])),
                dtype={name: name for name in ("float32", "uint8", "int8")}[part["dtype"]],
            )
            for part in data["parts"]
        )
        for part in parts:
            entries = {math.prod(part.shape), len(part.counts), len(part.starts)}
            if part.kind not in ("box", "text", "one_of") and len(entries) > 1:
                raise ValueError(f"{part.name} is described inconsistently")
        return ObservationSpec(parts)


def _integers(values: Any, least: float) -> tuple[int, ...]:
    if len(values) > 100_000 or not all(type(v) is int and least <= v < 2**63 for v in values):
        raise ValueError("a size is not a whole number in range")
    return tuple(values)


@dataclass(frozen=True)
class ActionSpec:
    """Scales the agent's actions, which are in [-1, 1], to a Box."""

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.low)

    @cached_property
    def scaling(self) -> tuple[NDArray[np.float64], ...]:
        """The centre, the half-width, and the two bounds."""
        low, high = np.array(self.low), np.array(self.high)
        return (low + high) / 2, (high - low) / 2, low, high

    @cached_property
    def _can_overshoot(self) -> bool:
        """Whether rounding takes the extreme actions, and so perhaps others, past the bounds."""
        centre, half_width, low, high = self.scaling
        return bool(np.any((centre - half_width < low) | (centre + half_width > high)))

    def scale(self, action: Array) -> NDArray[np.floating[Any]]:
        """From (..., size) to (..., *shape), in the Box's type and never outside its bounds."""
        centre, half_width, low, high = self.scaling
        scaled = centre + half_width * action
        if self._can_overshoot:
            scaled = np.clip(scaled, low, high)
        # The bounds are values of the Box's type, so rounding to that type cannot cross them.
        return scaled.astype(self.dtype).reshape(action.shape[:-1] + self.shape)

    def unscale(self, actions: NDArray[Any]) -> Array:
        """The inverse, for a batch. What lies beyond the bounds is clipped."""
        centre, half_width, *_ = self.scaling
        offsets = actions.reshape(-1, self.size) - centre
        return (offsets / np.where(half_width, half_width, 1)).clip(-1, 1).astype(np.float32)  # type: ignore[no-any-return]

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "ActionSpec":
        low, high = (tuple(map(float, data[bound])) for bound in ("low", "high"))
        spec = ActionSpec(_integers(data["shape"], least=1), data["dtype"], low, high)
        sound = all(-math.inf < a <= b < math.inf for a, b in zip(low, high, strict=True))
        if not sound or math.prod(spec.shape) != spec.size or np.dtype(spec.dtype).kind != "f":
            raise ValueError("the action space is described inconsistently")
        return spec


@dataclass(frozen=True)
class Spaces:
    observation: ObservationSpec
    action: ActionSpec

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Spaces":
        return Spaces(
            ObservationSpec.from_dict(data["observation"]), ActionSpec.from_dict(data["action"])
        )

    def difference(self, other: "Spaces") -> str | None:
        """Why networks made for these spaces do not fit the others. Bounds may differ."""
        if self.observation != other.observation:
            return f"it observes {_summary(other.observation)}, not {_summary(self.observation)}"
        if self.action.shape != other.action.shape:
            return f"its actions have shape {other.action.shape}, not {self.action.shape}"
        return None


def _summary(spec: ObservationSpec) -> str:
    return " and ".join(f"{part.name} of {part.size} values" for part in spec.parts)
