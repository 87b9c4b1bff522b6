"""The run's side: it starts the follower, and at the end waits for it only briefly."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from sac_cli.config import Config
from sac_cli.errors import missing_extra
from sac_cli.learners.backends import Backend
from sac_cli.processes import APART
from sac_cli.storage.directory import RunDirectory
from sac_cli.training.events import Listener, Progress

_SECONDS_TO_WAIT = 20


def check_tracker(config: Config) -> None:
    if config.track and not find_spec(config.track):
        raise missing_extra(f"track={config.track}", config.track)


class Tracking(Listener):
    def __init__(self, directory: RunDirectory, note: Callable[[str], None]) -> None:
        self._log, self._directory, self._note = directory.tracker_log, directory, note
        self._go_file = directory.path / ".tracking"
        self._process: subprocess.Popen[bytes] | None = None

    def started(self, config: Config, directory: Path, backend: Backend, step: int) -> None:
        self._name, follow = config.track, ["-P", "-m", "sac_cli.trackers.follower"]
        self._go_file.touch()
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, *follow, self._directory.path, str(os.getpid()), self._go_file],
                env={"MLFLOW_DISABLE_TELEMETRY": "true", **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **APART,  # It outlives a Ctrl-C, to report that.
            )

    def progressed(self, progress: Progress) -> None:
        if self._process and self._process.poll():
            lines = self._log.read_text(errors="replace").strip().splitlines() or [""]
            self._note(
                f"Nothing more is sent to {self._name}: {lines[-1]} See {self._log}. The run's own "
                "files are whole. Once that is mended, a resume that takes further steps sends "
                "what is missing."
            )

    def close(self) -> None:
        if self._process:
            self._go_file.unlink(missing_ok=True)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_WAIT)
            self.progressed(Progress(0, 0))
            if self._process.poll() is None:
                self._note(f"{self._name} is slow, so sending goes on in the background.")
