"""An observation space as plain data, and the translation to a flat vector."""

import math
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.spaces.images import Image
from sac_cli.envs.spaces.leaves import Keys, SpaceMismatch, integers, leaf, name_of, untracked
from sac_cli.state import Observation


@dataclass(frozen=True)
class Part:
    """One leaf of an observation, and the stretch of the flat vector that it becomes."""

    path: Keys
    kind: str  # "box", "discrete", "image", "text", "one_of" or "mask".
    shape: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()  # Discrete: the choices of each entry. Text: its greatest length.
    starts: tuple[int, ...] = ()  # Discrete: the first choice of each entry.
    characters: str = ""  # Text: the alphabet.
    options: tuple["ObservationSpec", ...] = ()  # One of: the alternatives.
    image: Image | None = None
    critic_only: bool = False
    # How the replay buffer keeps it: as bytes, or in the float32 that the networks work in.
    dtype: str = field(default="float32", compare=False)

    @property
    def name(self) -> str:
        return name_of("observation", self.path)

    def __str__(self) -> str:
        amount = f"shape {self.shape}" if self.image else f"{self.size} values"
        return f"{self.name} of {amount}"

    @cached_property
    def size(self) -> int:
        if self.kind == "one_of":
            return 1 + max(option.size for option in self.options)
        return sum(self.counts) or math.prod(self.image.shape if self.image else self.shape)

    def encode(self, observation: Any) -> Observation:
        """This part's stretch, with shape (size,), or (batch, size) for a batch."""
        value = leaf(observation, "observation", self.path) if self.path else observation
        try:
            if self.kind == "box":
                return self._box(value) if self.dtype == "float32" else self._bytes(value)
            if self.kind == "discrete":
                return self._one_hot(value)
            if self.image:
                return self._image(value, self.image)
            return self._text(value) if self.kind == "text" else self._one_of(value)
        except SpaceMismatch:
            raise
        except (LookupError, TypeError, ValueError, RuntimeError, OverflowError) as error:
            raise SpaceMismatch(f"{self.name} does not fit its space ({error})") from None

    def _box(self, value: Any) -> Observation:
        array = np.array(untracked(value), np.float64)  # A copy: environments reuse their arrays.
        if array.shape == self.shape:
            return array if array.ndim == 1 else array.reshape(-1)
        if array.shape[1:] == self.shape:
            return array.reshape(len(array), math.prod(self.shape))
        if array.size == math.prod(self.shape) == 1:  # A lone number, with or without brackets.
            return array.reshape(1)
        raise SpaceMismatch(f"{self.name} has shape {array.shape}, but its space has {self.shape}")

    def _image(self, value: Any, image: Image) -> Observation:
        array = np.asarray(untracked(value))
        if self.shape not in (array.shape, array.shape[1:]):
            raise SpaceMismatch(
                f"{self.name} has shape {array.shape}, but its space has {self.shape}"
            )
        if array.dtype.kind == "f" and image.dtype == "uint8" and np.any(array % 1):
            raise SpaceMismatch(f"{self.name} holds fractions, but its space holds bytes to 255")
        rows = image.shrink(array).astype(np.float64)
        return rows[0] if array.shape == self.shape else rows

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
    """Flattens observations in the order of `gymnasium.spaces.flatten`, except that images come
    last, and among them and the others what only the critics see."""

    parts: tuple[Part, ...]

    @cached_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def vector_size(self) -> int:
        """Of all that is no image."""
        return sum(part.size for part in self.parts if not part.image)

    @property
    def has_images(self) -> bool:
        return self.vector_size < self.size

    def flatten(self, observation: Any) -> Observation:
        """A new array of shape (size,), or (batch, size) for a batch of observations."""
        first = self.parts[0]
        if not first.path:
            return first.encode(observation)
        is_dict = isinstance(first.path[0], str)
        if isinstance(observation, list) and (is_dict or {*map(type, observation)} == {tuple}):
            return np.stack([self.flatten(item) for item in observation])  # Whole observations.
        if not is_dict and isinstance(observation, Sized):
            count = 1 + max(int(part.path[0]) for part in self.parts)
            if len(observation) > count:
                raise SpaceMismatch(f"the observation has more than the {count} parts of its space")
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
                shape=integers(part["shape"], least=0),
                counts=integers(part["counts"], least=1),
                starts=integers(part["starts"], least=-math.inf),
                characters=str(part["characters"]),
                options=tuple(map(ObservationSpec.from_dict, part["options"])),
                image=Image.from_dict(part["image"]) if part["kind"] == "image" else None,
                critic_only=bool(part["critic_only"]),
                dtype={name: name for name in ("float32", "uint8", "int8")}[part["dtype"]],
            )
            for part in data["parts"]
        )
        for part in parts:
            entries = {math.prod(part.shape), len(part.counts), len(part.starts)}
            if part.image:
                entries = {math.prod(part.shape), math.prod(part.image.grid)}
            if part.kind not in ("box", "text", "one_of") and len(entries) > 1:
                raise ValueError(f"{part.name} is described inconsistently")
        return ObservationSpec(parts)
