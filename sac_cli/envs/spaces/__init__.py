"""An environment's spaces as plain data, and the translation to and from the agent's vectors.

A checkpoint stores these descriptions, so a policy acts without its environment.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.envs.spaces.masks import MASK
from sac_cli.envs.spaces.observations import ObservationSpec, Part


@dataclass(frozen=True)
class Spaces:
    """A flat observation is the observation's parts, and then a mask over any choices."""

    observation: ObservationSpec
    action: ActionSpec

    @cached_property
    def size(self) -> int:
        return self.observation.size + self.action.choices

    @property
    def parts(self) -> tuple[Part, ...]:
        mask = Part((MASK,), "mask", (self.action.choices,), dtype="uint8")
        return self.observation.parts + (mask,) * bool(self.action.choices)

    def deployed(self) -> "Spaces":
        """Without what only the critics see."""
        parts = tuple(part for part in self.observation.parts if not part.critic_only)
        return replace(self, observation=ObservationSpec(parts))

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
            return f"it observes {_listed(other.observation)}, not {_listed(self.observation)}"
        if [*map(str, self.action.parts)] != [*map(str, other.action.parts)]:
            return f"it takes {_listed(other.action)}, not {_listed(self.action)}"
        return None

    def any_difference(self, other: "Spaces") -> str | None:
        return None if self == other else self.difference(other) or "its action bounds differ"


def _listed(spec: ObservationSpec | ActionSpec) -> str:
    return " and ".join(map(str, spec.parts))
