"""Writing the episodes that sac-eval plays as a Minari dataset."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sac_cli.config.references import references_in
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.describe import batch_of
from sac_cli.envs.fingerprint import fingerprint
from sac_cli.envs.make import spec_for_others
from sac_cli.envs.spaces.actions import ActionPart
from sac_cli.envs.spaces.observations import Part
from sac_cli.envs.trajectory import Recorded, is_storable_key
from sac_cli.errors import RunError, UsageError
from sac_cli.storage import recorded_task
from sac_cli.storage.datasets import local_datasets, need_minari
from sac_cli.storage.home import without_home
from sac_cli.storage.secrets import without_secrets

_VERSIONED = re.compile(r".-v\d+$")


def _check_spaces(env: Adapter) -> None:
    parts: list[Part | ActionPart] = [*env.spaces.observation.parts, *env.spaces.action.parts]
    for part in parts:
        if part.kind == "one_of":
            raise UsageError(
                f"record= cannot store {part.name}, since Minari has no OneOf space. Add "
                "FlattenObservation to env.wrappers, here and in training."
            )
        for key in part.path:
            if not isinstance(key, int) and not is_storable_key(key):
                raise UsageError(
                    f"record= cannot store the key {key!r} of {part.name}, since Minari's files "
                    "take it for a path. Give it a name without a slash."
                )


def _dataset_id(folder: Path) -> str:
    """In Minari's own store it is the path from there, with any namespace."""
    place, store = folder.resolve(), local_datasets().resolve()
    if place.is_relative_to(store):
        return place.relative_to(store).as_posix()
    name = re.sub(r"[^\w-]", "_", place.name, flags=re.ASCII)
    return name if _VERSIONED.search(name) else f"{name}-v0"


def _env_spec(env: Adapter) -> Any:
    """For Minari's `recover_environment`, unless that would give away a secret or a home."""
    config = env.task.env
    arguments = [config.kwargs, list(config.wrappers)]
    if references_in(arguments) or without_secrets(without_home(arguments)) != arguments:
        return None
    return spec_for_others(env.env, config.max_episode_steps)


def check_new_dataset(folder: Path) -> None:
    need_minari("record=")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"record={folder} exists already. Choose a new folder, or remove that one."
        )
    if folder.resolve().is_relative_to(local_datasets().resolve()):
        if not _VERSIONED.search(folder.name):
            raise UsageError(
                f"Among Minari's own datasets a name needs a version: record={folder}-v0"
            )
        if not re.fullmatch(r"[-\w/]+", _dataset_id(folder)):
            raise UsageError(
                f"Among Minari's own datasets a name has only letters, digits, - and _, and "
                f"{_dataset_id(folder)} has more. Choose another record=."
            )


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

    _check_spaces(env)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder.parent))
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error.strerror}. Choose another.") from None
    try:
        spaces = env.env.observation_space, env.env.action_space
        storage = MinariStorage.new(scratch / "data", *spaces, _env_spec(env), jpeg_encoding=False)
        task = recorded_task.facts_of(env.task.env, fingerprint(env.task.env.id, env.env))
        about = {
            "dataset_id": _dataset_id(folder),
            "algorithm_name": author,
            recorded_task.KEY: task,
        }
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
