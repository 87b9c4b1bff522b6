"""An action space as plain data, and the translation to and from the agent's action.

The agent's action is a flat vector: every continuous entry, in [-1, 1], and then a one-hot stretch
for each branch. A branch is one discrete decision, such as one entry of a `MultiDiscrete`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.spaces.leaves import Keys, SpaceMismatch, integers, leaf, name_of, nest, untracked
from sac_cli.state import Array

MOST_CHOICES = 100_000  # Summed over the branches.
KINDS = ("continuous", "discrete", "multi_discrete", "multi_binary")


@dataclass(frozen=True)
class ActionPart:
    """One leaf. If it is continuous and its type holds integers, it is rounded."""

    path: Keys
    kind: str
    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def name(self) -> str:
        return name_of("action", self.path)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The choices of each of its branches."""
        spans = zip(self.low, self.high, strict=True)
        return () if self.kind == "continuous" else tuple(int(b - a) + 1 for a, b in spans)

    @cached_property
    def size(self) -> int:
        return sum(self.counts) or len(self.low)

    @cached_property
    def _factor(self) -> Array | None:
        """For the usual float32 vector with bounds of ±x, where one product is all of `scale`."""
        centre, half_width, *_ = self.scaling
        is_usual = (self.kind, self.dtype, len(self.shape)) == ("continuous", "float32", 1)
        return half_width.astype(np.float32) if is_usual and not centre.any() else None

    @cached_property
    def is_rounded(self) -> bool:
        return self.kind == "continuous" and np.dtype(self.dtype).kind != "f"

    @cached_property
    def scaling(self) -> tuple[NDArray[np.float64], ...]:
        """The centre, the half-width, and the two bounds. Each integer gets an equal share."""
        low, high = np.array(self.low), np.array(self.high)
        return (low + high) / 2, (high - low + self.is_rounded) / 2, low, high

    @cached_property
    def _can_overshoot(self) -> bool:
        """Whether rounding takes the extreme actions, and so perhaps others, past the bounds."""
        centre, half_width, low, high = self.scaling
        return bool(np.any((centre - half_width < low) | (centre + half_width > high)))

    @cached_property
    def _choices(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """What each place of the one-hot stretches stands for, and where each stretch starts."""
        values = [low + np.arange(count) for low, count in zip(self.low, self.counts, strict=True)]
        return np.concatenate(values), np.cumsum((0, *self.counts[:-1]))

    def scale(self, action: Array) -> Any:
        """From (..., size) to (..., *shape), in its space's type and never outside its bounds."""
        if self._factor is not None:
            return action * self._factor
        if self.kind == "discrete":  # A number and no array, so that it can be a key.
            return (action.argmax(axis=-1) + int(self.low[0])).astype(self.dtype)
        if self.counts:
            values, starts = self._choices
            scaled = np.add.reduceat(action * values, starts, axis=-1)
        else:
            centre, half_width, low, high = self.scaling
            scaled = centre + half_width * action
            if self._can_overshoot:
                scaled = np.clip(scaled.round() if self.is_rounded else scaled, low, high)
        # The bounds are values of that type, so rounding to it cannot cross them.
        return scaled.astype(self.dtype).reshape(action.shape[:-1] + self.shape)

    def entries(self, actions: Any, batch: int) -> NDArray[np.float64]:
        value = leaf(actions, "action", self.path)
        try:
            return np.asarray(untracked(value), float).reshape(batch, len(self.low))
        except (TypeError, ValueError):
            raise SpaceMismatch(f"{self.name} must be {len(self.low)} number(s)") from None

    def unscale(self, entries: NDArray[np.float64]) -> NDArray[np.float64]:
        """The inverse of `scale`, for a batch. What is continuous is clipped to its bounds."""
        centre, half_width, low, high = self.scaling
        wrong = ~np.isfinite(entries)
        if self.counts:
            wrong |= entries != entries.round().clip(low, high)
        for row, column in np.argwhere(wrong):
            raise SpaceMismatch(
                f"{self.name} holds {entries[row, column]:g}, and not a "
                f"{'whole' if self.counts else 'finite'} number from {low[column]:g} to "
                f"{high[column]:g}"
            )
        if self.counts:
            return np.equal(entries.repeat(self.counts, axis=1), self._choices[0]).astype(float)
        return ((entries - centre) / np.where(half_width, half_width, 1)).clip(-1, 1)

    def __str__(self) -> str:
        if not self.counts:
            return f"{self.name} of shape {self.shape}"
        return f"{self.name} with {' by '.join(map(str, self.counts))} choices"

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "ActionPart":
        low, high = (tuple(map(float, data[bound])) for bound in ("low", "high"))
        shape, dtype = integers(data["shape"], least=1), np.dtype(data["dtype"])
        sound = all(-math.inf < a <= b < math.inf for a, b in zip(low, high, strict=True))
        known = data["kind"] in KINDS and dtype.kind in "fiub"
        if not (sound and known and math.prod(shape) == len(low)):
            raise ValueError("the action space is described inconsistently")
        return ActionPart(tuple(data["path"]), data["kind"], shape, dtype.name, low, high)


@dataclass(frozen=True)
class ActionSpec:
    parts: tuple[ActionPart, ...]  # In the space's order.

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(count for part in self.parts for count in part.counts)

    @cached_property
    def choices(self) -> int:
        return sum(self.counts)

    @cached_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def continuous(self) -> int:
        return self.size - self.choices

    @property
    def choice_entropy(self) -> float:
        """The most that the branches can have, in nats."""
        return sum(map(math.log, self.counts))

    @cached_property
    def places(self) -> dict[ActionPart, slice]:
        """Each part's stretch of the agent's action."""
        ordered = sorted(self.parts, key=lambda part: bool(part.counts))
        stretches = dict(zip(ordered, _stretches([part.size for part in ordered]), strict=True))
        return {part: stretches[part] for part in self.parts}

    @cached_property
    def branches(self) -> list[slice]:
        """Each branch's stretch of the choices."""
        return _stretches(self.counts)

    def choose(self, scores: NDArray[Any], mask: NDArray[Any]) -> Array:
        """One-hot, each branch's allowed choice with the highest score."""
        allowed = np.where(mask, scores, -np.inf).reshape(-1, self.choices)
        chosen, rows = np.zeros(allowed.shape, np.float32), np.arange(len(allowed))
        for branch in self.branches:
            chosen[rows, branch.start + allowed[:, branch].argmax(axis=1)] = 1
        return chosen.reshape(scores.shape)

    def plain(self, level: float, mask: NDArray[Any]) -> Array:
        """Every continuous entry at this level, and the first allowed choices."""
        first = self.choose(mask, mask) if self.choices else ()
        return np.concatenate([np.full(self.continuous, level), first]).astype(np.float32)

    def scale(self, action: Array) -> Any:
        """The environment's action, or a batch as Gymnasium's vector environments take it."""
        if not self.parts[0].path:
            return self.parts[0].scale(action)
        return nest({part.path: part.scale(action[..., at]) for part, at in self.places.items()})

    def unscale(self, actions: Any, batch: int) -> Array:
        """The inverse. It gives a batch, also of one."""
        unscaled = np.zeros((batch, self.size), np.float32)
        for part, place in self.places.items():
            unscaled[:, place] = part.unscale(part.entries(actions, batch))
        return unscaled

    def is_outside(self, actions: Any, batch: int) -> NDArray[np.bool_]:
        """Which of a batch of the environment's actions `unscale` clips, by more than rounding."""
        outside = np.zeros(batch, bool)
        for part in self.parts:
            entries, (_, half_width, low, high) = part.entries(actions, batch), part.scaling
            outside |= (abs(entries - entries.clip(low, high)) > 1e-6 * half_width).any(axis=1)
        return outside

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "ActionSpec":
        spec = ActionSpec(tuple(map(ActionPart.from_dict, data["parts"])))
        if not spec.parts or spec.choices > MOST_CHOICES:
            raise ValueError("the action space is described inconsistently")
        return spec


def _stretches(sizes: list[int] | tuple[int, ...]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
