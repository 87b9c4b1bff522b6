"""Reading the Minari datasets that a run learns from.

Minari can rebuild a dataset's environment, which imports what the dataset names. That is never
asked of it, and a dataset that would make it do so unasked is refused.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.config import ObservationConfig, rules
from sac_cli.envs.describe import describe_actions, describe_observations, leaves
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.envs.spaces.leaves import SpaceMismatch, leaf, name_of
from sac_cli.envs.spaces.masks import MASK, read_mask
from sac_cli.envs.spaces.observations import ObservationSpec
from sac_cli.envs.trajectory import Trajectory
from sac_cli.errors import UsageError, missing_extra
from sac_cli.storage.recorded_task import recorded_in

_METADATA = Path("data", "metadata.json")


class OtherSpaces(UsageError):
    """The dataset is sound, but not of this environment."""

    def __init__(self, name: str, cause: str) -> None:
        self.cause = f"Cannot learn from demos={name}: {cause}."
        super().__init__(f"{self.cause} Use another, or record it again.")


def need_minari(setting: str) -> None:
    if not all(map(find_spec, ("minari", "h5py", "PIL"))):
        raise missing_extra(setting, "demos")


def local_datasets() -> Path:
    return rules.path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets")


def find_dataset(name: str) -> Path:
    """The folder of that name, or else of that id among Minari's local datasets."""
    local = local_datasets()
    given = rules.path(name)
    for folder in (given, given.parent if given.name == "data" else local / name):
        if (folder / _METADATA).is_file():
            return folder.absolute()
    raise UsageError(
        f"demos={name} is neither a folder with {_METADATA} nor a dataset in {local}. Record one "
        "with sac-eval record=DIR, or fetch one with: minari download ID"
    )


def dataset_name(name: str) -> str:
    """The one spelling, which means the same from any folder: an id, or a full path."""
    folder = find_dataset(name)
    return name if folder == (local_datasets() / name).absolute() else str(folder)


def stated_size(name: str) -> tuple[int, int]:
    """Its steps and episodes, without opening it. Zeros for one that opening will refuse."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        metadata = json.loads((find_dataset(name) / _METADATA).read_bytes())
        return int(metadata["total_steps"]), int(metadata["total_episodes"])
    return 0, 0


@dataclass
class Survey:
    """What one pass through a dataset has found."""

    episodes: int = 0
    steps: int = 0
    total_reward: float = 0.0
    has_masks: bool = False
    clipped_steps: int = 0  # Those with an action outside its bounds.
    digest: str = ""  # Tells datasets apart by what is learned from them.


class Dataset:
    """Episodes are read one at a time, so that a large dataset is never in memory twice."""

    def __init__(self, name: str, spaces: Spaces, seen: ObservationConfig) -> None:
        need_minari("demos=")
        from minari.dataset.minari_storage import MinariStorage

        self._name, self._spaces, self._place = name, spaces, "its description"
        data = find_dataset(name) / _METADATA.parent
        with self._refusing():
            self._metadata = metadata = MinariStorage.read_raw_metadata(data)
            if not {"observation_space", "action_space"} <= metadata.keys():
                raise _refusal(name, "it does not state its spaces")
            if not metadata["total_episodes"] or not metadata["total_steps"]:
                raise _refusal(name, "it is empty")
            self._storage = MinariStorage.read(data)
            _compare(name, self._storage, spaces, seen)
            self.recorded_in = recorded_in(metadata)

    def stored_as_jpeg(self) -> list[str]:
        """The names of the observation's parts that Minari has compressed with loss."""
        from minari.dataset.minari_storage import is_image_space

        if not self._metadata.get("jpeg_encoding", True):
            return []
        parts = leaves(self._storage.observation_space)
        return [name_of("observation", path) for path, space in parts if is_image_space(space)]

    @cached_property
    def survey(self) -> Survey:
        """Reads all of it, and refuses it if anything is unsound."""
        survey, digest, masks = (
            Survey(),
            hashlib.sha256(),
            slice(self._spaces.observation.size, None),
        )
        for stored, episode in self._read():
            survey.episodes += 1
            survey.steps += len(episode.rewards)
            survey.total_reward += episode.rewards.sum()
            survey.has_masks |= MASK in episode.infos or not episode.observations[:, masks].all()
            clipped = self._spaces.action.is_outside(stored["actions"], len(episode.rewards))
            survey.clipped_steps += int(clipped.sum())
            for values in (episode.observations, episode.actions, episode.rewards):
                digest.update(values.tobytes())
            digest.update(bytes([episode.terminated]))
        if survey.steps < (stated := self._metadata["total_steps"]):
            raise _refusal(self._name, f"it is cut off, with {survey.steps:,} of {stated:,} steps")
        survey.digest = digest.hexdigest()[:12]
        return survey

    def episodes(self) -> Iterator[Trajectory]:
        return (episode for _, episode in self._read())

    def _read(self) -> Iterator[tuple[dict[str, Any], Trajectory]]:
        with self._refusing():
            self._place, numbers = "episode 0", range(self._storage.total_episodes)
            for number, stored in enumerate(self._storage.get_episodes(numbers)):
                episode = _trajectory(stored, self._spaces)
                self._place = f"episode {number + 1}"
                if len(episode.rewards):
                    yield stored, episode

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except ImportError as error:
            raise _refusal(self._name, str(error).rstrip(".")) from None
        except (_Unsound, SpaceMismatch) as fault:
            raise _refusal(self._name, f"in {self._place}, {fault}") from None
        except Exception as error:  # Each of Minari's formats has errors of its own.
            cause = f"it is cut off or damaged, at {self._place} ({error})"
            raise _refusal(self._name, cause) from None


class _Unsound(Exception):
    pass


def _refusal(name: str, cause: str) -> UsageError:
    return UsageError(f"Cannot learn from demos={name}: {cause}. Use another, or record it again.")


def _compare(name: str, storage: Any, spaces: Spaces, seen: ObservationConfig) -> None:
    """The keys of a Dict may come in any order."""

    def in_order(observation: ObservationSpec, action: ActionSpec) -> Spaces:
        return Spaces(
            ObservationSpec(tuple(sorted(observation.parts, key=lambda part: part.name))),
            ActionSpec(tuple(sorted(action.parts, key=lambda part: part.name))),
        )

    try:
        observation = describe_observations(storage.observation_space, seen, spaces.observation)
        theirs = in_order(observation, describe_actions(storage.action_space))
    except UsageError:
        raise OtherSpaces(name, f"its actions are {storage.action_space}") from None
    ours = in_order(spaces.observation, spaces.action)
    if difference := ours.difference(theirs):
        raise OtherSpaces(name, f"its spaces are not the environment's: {difference}")
    for our, their in zip(ours.action.parts, theirs.action.parts, strict=True):
        if not np.allclose([their.low, their.high], [our.low, our.high], atol=0):
            raise OtherSpaces(
                name,
                f"its actions range from {their.low} to {their.high}, and the environment's from "
                f"{our.low} to {our.high}",
            )


def _trajectory(episode: dict[str, Any], spaces: Spaces) -> Trajectory:
    rewards, ends = np.asarray(episode["rewards"], float).ravel(), episode["terminations"]
    steps, size = len(rewards), spaces.observation.size
    observations = spaces.observation.flatten(episode["observations"]).reshape(-1, size)
    actions = leaf(episode["actions"], "action", spaces.action.parts[0].path)
    if (len(observations) - 1, len(actions), len(ends)) != (steps, steps, steps):
        raise _Unsound(
            f"{steps} rewards come with {len(actions)} actions and {len(observations)} "
            "observations, so it is cut off"
        )
    if np.any(ends[:-1]):
        raise _Unsound(f"step {np.argmax(ends)} terminates it, and yet it goes on")
    terminated = bool(np.any(ends))
    if terminated and not np.isfinite(observations[-1]).all():  # No value is taken of it.
        observations[-1] = observations[-2]
    columns = {"observation": observations, "reward": rewards}
    columns |= {part.name: part.entries(episode["actions"], steps) for part in spaces.action.parts}
    for kind, values in columns.items():
        for index in np.argwhere(~(abs(values) <= np.finfo(np.float32).max))[:1]:
            raise _Unsound(f"the {kind} at step {index[0]} holds {values[tuple(index)]}")
    infos = {
        key: values[-steps:]  # The first may be the reset's.
        for key, values in (episode.get("infos") or {}).items()
        if isinstance(values, np.ndarray) and values.ndim and len(values) >= steps
    }
    if spaces.action.choices:
        observations = np.hstack([observations, _masks(episode, spaces.action, steps)])
    actions = spaces.action.unscale(episode["actions"], steps)
    return Trajectory(observations, actions, rewards, terminated, infos)


def _masks(episode: dict[str, Any], action: ActionSpec, steps: int) -> NDArray[np.bool_]:
    """Where the reset's is missing, all was allowed."""
    allowed = np.ones((steps + 1, action.choices), bool)
    for holder in (episode["observations"], episode.get("infos")):
        if isinstance(holder, dict) and isinstance(given := holder.get(MASK), np.ndarray):
            allowed[-len(given) :] = read_mask(action, given, (len(given),))
    return allowed
