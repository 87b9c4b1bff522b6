"""Where a run's files are, and who may write them."""

import json
import secrets
import string
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from sac_cli.atomic import write_atomically
from sac_cli.config import Config
from sac_cli.config.files import dump_yaml, read_yaml
from sac_cli.errors import UsageError
from sac_cli.storage import migration
from sac_cli.storage.files import FORMAT_VERSION, check_version
from sac_cli.storage.locks import locked

Summary = dict[str, Any]

SWEEP_FILE = "sweep.json"
LEADERS = "leaders"  # In a search's directory: the sweep that runs its best trials again.


def stamp() -> str:
    """A new directory's name. The suffix parts runs that start in one second."""
    suffix = "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(4))
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{suffix}"


def make_directory(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot create {path}: {error.strerror}. Choose another out=.") from None


def exclusive(directory: Path, seconds: float = 0.5) -> AbstractContextManager[None]:
    """Hold a directory against other processes. The wait outlasts one that only takes a look."""
    return locked(directory / ".lock", seconds)


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.shown = path  # As the user gave it.
        self.path = path = path.absolute()  # An environment may change the working directory.
        self.config = path / "config.yaml"
        self.summary = path / "summary.json"
        self.metrics = path / "metrics.csv"
        self.evaluations = path / "eval.csv"
        self.logged = path / "logged.csv"
        self.tracker_log = path / "tracker.log"
        self.log = path / "train.log"
        self.curves = path / "curves.png"
        self.tensorboard = path / "tensorboard"
        self.checkpoints = path / "checkpoints"
        self.best = self.checkpoints / "best.safetensors"
        self.last = self.checkpoints / "last.safetensors"
        self.resume = path / "resume"
        self._variables = path / "variables.json"

    def check_free(self) -> None:
        """Refuse a directory in which a new run would overwrite anything."""
        if self.path.is_file():
            raise UsageError(f"{self.shown} is a file. Give out= a directory.")
        ours = (
            self.config,
            self.summary,
            self.metrics,
            self.evaluations,
            self.logged,
            self.log,
            self.curves,
        )
        folders = (self.checkpoints, self.resume, self.tensorboard)
        for path in (*ours, *folders, self.path / SWEEP_FILE):
            if path.exists():
                raise UsageError(
                    f"{self.shown} already holds a run or a sweep ({path.name} is there). "
                    "Choose another out=, or carry it on with resume=."
                )

    def is_free(self) -> bool:
        with suppress(UsageError):
            self.check_free()
            return True
        return False

    def read_config(self) -> Config:
        if not self.config.is_file():
            raise UsageError(
                f"There is no run in {self.shown}: give the directory that holds its config.yaml."
            )
        data = read_yaml(self.config, stored=True)
        try:
            return Config.from_stored(migration.settings(data))
        except UsageError as error:
            raise UsageError(f"{self.config}: {error}") from None

    def write_config(self, config: Config) -> None:
        write_atomically(self.config, dump_yaml(config.to_stored()).encode())

    def write_variable_names(self, names: Iterable[str]) -> None:
        """Those of `hydra.job.env_set`. Their values may be secret, and are not stored."""
        if listed := list(names):
            write_atomically(self._variables, json.dumps(listed).encode())

    def variable_names(self) -> list[str]:
        with suppress(OSError, ValueError, TypeError):
            return list(map(str, json.loads(self._variables.read_bytes())))
        return []

    def read_summary(self) -> Summary:
        """Empty for a run that has not begun."""
        try:
            summary = dict(json.loads(self.summary.read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, TypeError, ValueError, RecursionError) as error:
            raise UsageError(
                f"{self.summary} is unreadable ({error}). Delete it to resume."
            ) from None
        check_version(self.summary, summary.get("format_version"))
        return migration.summary(summary, self.log, self.last)

    def is_finished(self, config: Config) -> bool:
        summary = self.read_summary()
        if summary.get("status") != "finished":
            return False
        # What a callback has ended goes on at any resume, and a setting's stop once that changes.
        key, _, limit = str(summary.get("stopped_by")).partition("=")
        is_stopped = bool(limit) and str(config.settings().get(key)) == limit
        return is_stopped or summary.get("steps", 0) >= config.total_steps

    def is_abandoned(self) -> bool:
        """Whether a process has held the directory, and none does now."""
        if not (self.path / ".lock").exists():
            return False
        with suppress(UsageError), exclusive(self.path, seconds=0):
            return True
        return False

    def is_held(self) -> bool:
        return (self.path / ".lock").exists() and not self.is_abandoned()

    def summary_stamp(self) -> int | None:
        """Changes whenever the summary is written."""
        return self.summary.stat().st_mtime_ns if self.summary.exists() else None

    def write_summary(self, summary: Summary) -> None:
        content = json.dumps(summary | {"format_version": FORMAT_VERSION}, indent=2)
        write_atomically(self.summary, content.encode() + b"\n")
