"""What is counted over an episode: its return, its success, and the entries of `env.log_info`."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sac_cli.envs.faults import BrokenContract
from sac_cli.envs.repeat import STEP_INFOS
from sac_cli.envs.spaces.leaves import untracked


@dataclass
class Episode:
    total_reward: float = 0.0
    length: int = 0
    success: bool | None = None  # If `info` reported any.
    info: dict[str, float] = field(default_factory=dict)  # By the entries of `env.log_info`.


class Tally:
    def __init__(self, logged: Sequence[str]) -> None:
        self.episode, self._logged, self._counts = Episode(), logged, Counter[str]()

    def add(self, reward: float, info: Mapping[str, Any]) -> None:
        episode = self.episode
        episode.total_reward += reward
        episode.length += 1
        if info:
            episode.success = success_after(info, episode.success)
            for entry in self._logged:
                self._log(entry, info)

    def _log(self, entry: str, info: Mapping[str, Any]) -> None:
        how, _, key = entry.partition(":")
        if how not in ("sum", "mean", "last") or not key or entry in info:
            how, key = "sum", entry
        values = [_nested(each, key) for each in info.get(STEP_INFOS, ())]
        if not values or values[-1] is not _nested(info, key):  # A wrapper's own value stands.
            values = [_nested(info, key)]
        for found in (each for each in values if each is not None):
            value = number(found, f"info[{key!r}], named in env.log_info,")
            before = self.episode.info.get(entry, 0.0)
            self._counts[entry] += 1
            mean = before + (value - before) / self._counts[entry]
            self.episode.info[entry] = {"sum": before + value, "mean": mean, "last": value}[how]


def _nested(info: Any, key: str) -> Any:
    """A dot may be part of a key, or lead into a mapping."""
    if not isinstance(info, Mapping) or key in info:
        return info[key] if isinstance(info, Mapping) else None
    for at in (index for index, character in enumerate(key) if character == "."):
        if (found := _nested(info.get(key[:at]), key[at + 1 :])) is not None:
            return found
    return None


def success_after(info: Mapping[str, Any], before: bool | None) -> bool | None:
    """By the packages' own conventions: `is_success` counts at the end, `success` at any step."""
    if "is_success" in info and (success := _truth(info["is_success"])) is not None:
        return success
    if "success" in info and (success := _truth(info["success"])) is not None:
        return before or success
    return before


def _truth(value: Any) -> bool | None:
    """None for what is no verdict: None itself, NaN, text, or a verdict for each of some parts."""
    try:
        verdict = math.nan if isinstance(value, str) else number(value, "")
    except BrokenContract:
        return None
    return None if math.isnan(verdict) else bool(verdict)


def number(value: Any, name: str) -> float:
    if isinstance(value, float):
        return float(value)
    try:
        return float(np.asarray(untracked(value)).item())
    except (TypeError, ValueError, RuntimeError):
        raise BrokenContract(
            f"In the environment's step, {name} must be one number, but it is {value!r}."
        ) from None
    except OverflowError:
        return math.inf
