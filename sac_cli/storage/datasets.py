"""Minari datasets: episodes that sac-eval records, and that a run learns from.

Minari can rebuild a dataset's environment, which imports what the dataset names. That is never
asked of it, and a dataset that would make it do so unasked is refused.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.config import ObservationConfig, rules
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.describe import batch_of, describe_actions, describe_observations
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.envs.spaces.leaves import SpaceMismatch, leaf
from sac_cli.envs.spaces.masks import MASK, read_mask
from sac_cli.envs.spaces.observations import ObservationSpec
from sac_cli.envs.trajectory import Recorded, Trajectory
from sac_cli.errors import RunError, UsageError, missing_extra

_METADATA = Path("data", "metadata.json")
_VERSIONED = re.compile(r".-v\d+$")


def _need_minari(setting: str) -> None:
    if not all(map(find_spec, ("minari", "h5py", "PIL"))):
        raise missing_extra(setting, "demos")


def _local_datasets() -> Path:
    return rules.path(os.environ.get("MINARI_DATASETS_PATH") or "~/.minari/datasets")


def find_dataset(name: str) -> Path:
    """The folder of that name, or else of that id among Minari's local datasets."""
    local = _local_datasets()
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
    return name if folder == (_local_datasets() / name).absolute() else str(folder)


def read_dataset(name: str, spaces: Spaces, seen: ObservationConfig) -> Iterator[Trajectory]:
    _need_minari("demos=")
    from minari.dataset.minari_storage import MinariStorage

    data, place = find_dataset(name) / _METADATA.parent, "its description"
    try:
        metadata = MinariStorage.read_raw_metadata(data)
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise _refusal(name, "it does not state its spaces")
        if not metadata["total_episodes"] or not metadata["total_steps"]:
            raise _refusal(name, "it is empty")
        storage = MinariStorage.read(data)
        _compare(name, storage, spaces, seen)
        place, steps = "episode 0", 0
        for number, episode in enumerate(storage.get_episodes(range(storage.total_episodes))):
            trajectory = _trajectory(episode, spaces)
            place, steps = f"episode {number + 1}", steps + len(trajectory.rewards)
            if len(trajectory.rewards):
                yield trajectory
    except UsageError:
        raise
    except ImportError as error:
        raise _refusal(name, str(error).rstrip(".")) from None
    except (_Unsound, SpaceMismatch) as fault:
        raise _refusal(name, f"in {place}, {fault}") from None
    except Exception as error:  # Each of Minari's formats has errors of its own.
        raise _refusal(name, f"it is cut off or damaged, at {place} ({error})") from None
    if steps < metadata["total_steps"]:
        raise _refusal(name, f"it is cut off, with {steps:,} of {metadata['total_steps']:,} steps")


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
        observation = describe_observations(storage.observation_space, seen)
        theirs = in_order(observation, describe_actions(storage.action_space))
    except UsageError:
        raise _refusal(name, f"its actions are {storage.action_space}") from None
    ours = in_order(spaces.observation, spaces.action)
    if difference := ours.difference(theirs):
        raise _refusal(name, f"its spaces are not the environment's: {difference}")
    for our, their in zip(ours.action.parts, theirs.action.parts, strict=True):
        if not np.allclose([their.low, their.high], [our.low, our.high], atol=0):
            raise _refusal(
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


def check_new_dataset(folder: Path) -> None:
    _need_minari("record=")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"record={folder} exists already. Choose a new folder, or remove that one."
        )
    if folder.is_relative_to(_local_datasets().absolute()) and not _VERSIONED.search(folder.name):
        raise UsageError(f"Among Minari's own datasets a name needs a version: record={folder}-v0")


@contextmanager
def new_dataset(
    folder: Path, env: Adapter, author: str, note: Callable[[str], None]
) -> Iterator[Callable[[Recorded], None]]:
    """Gives a function that adds an episode. Whole ones are kept in any case."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    def add(episode: Recorded) -> None:
        last = np.arange(len(episode.rewards)) == len(episode.rewards) - 1
        recorded = EpisodeBuffer(
            seed=episode.seed,
            observations=batch_of(env.env.observation_space, episode.observations),
            actions=batch_of(env.env.action_space, episode.actions),
            rewards=episode.rewards,
            terminations=list(last & episode.terminated),
            truncations=list(last & (not episode.terminated)),
            infos=episode.infos,
        )
        storage.update_episodes([recorded])

    name = re.sub(r"[^\w-]", "_", folder.resolve().name, flags=re.ASCII)
    name += "" if _VERSIONED.search(name) else "-v0"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder.parent))
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error.strerror}. Choose another.") from None
    try:
        spaces = env.env.observation_space, env.env.action_space
        storage = MinariStorage.new(scratch / "data", *spaces, jpeg_encoding=False)
        about = {"dataset_id": name, "algorithm_name": author}
        storage.update_metadata(about | {"minari_version": minari.__version__})
        try:
            yield add
        except BaseException:
            if storage.total_episodes:
                note(f"The {storage.total_episodes} finished episode(s) are kept in {folder}.")
            raise
        finally:
            if storage.total_episodes:
                folder.mkdir(exist_ok=True)
                (scratch / "data").rename(folder / "data")
    except OSError as error:
        raise RunError(f"Cannot write {folder}: {error.strerror or error}. Mend that.") from None
    finally:
        shutil.rmtree(scratch)
