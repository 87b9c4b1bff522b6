"""One job of a sweep: `sac-train resume=DIR` in a process of its own, whoever launches it."""

import os
import secrets
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sac_cli.config import Config
from sac_cli.errors import UsageError
from sac_cli.processes import APART, kill_family
from sac_cli.storage.directory import RunDirectory, exclusive

OUTPUT_FILE = "console.log"
DISK_FULL = 74  # A job's exit status, since it may have no room to say so in a file.


@dataclass(frozen=True)
class Job:
    directory: RunDirectory
    config: Config
    memory: int = 0
    number: int = 0
    changes: tuple[str, ...] = ()  # To the settings in its directory.
    variables: Mapping[str, str] = field(default_factory=dict)  # Of `hydra.job.env_set`.
    chdir: bool = False
    searched: tuple[str, ...] = ()  # The keys that a search chose for it.

    @property
    def cores(self) -> int:
        """For the threads of its updates, and the processes of its environment's copies."""
        return self.config.threads + self.config.workers


def go_file_of(sweep: Path) -> Path:
    """A launcher's jobs go on while it is there. Its removal reaches other machines, and needs no
    room."""
    return sweep.absolute() / ".running"


class JobProcess:
    """It saves and stops when it is asked to, and also if this process is killed."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._asked_to_stop = False
        self._output = job.directory.path / OUTPUT_FILE
        self._summary_before = job.directory.summary_stamp()
        # The sweep has had the user's word for all that the job names.
        arguments = f"resume={job.directory.path}", f"env={job.config.env.id}", "trust=true"
        self._go_file = job.directory.path / f".running-{secrets.token_hex(4)}"
        self._go_file.touch()
        command = ["-P", "-m", "sac_cli.cli.job", str(os.getpid()), str(self._go_file)]
        with self._output.open("ab") as output:
            self._output_start = output.tell()
            self._process = subprocess.Popen(
                [sys.executable, *command, *arguments, *job.changes],
                env=os.environ | {"PYTHONIOENCODING": "utf-8"} | dict(job.variables),
                cwd=job.directory.path if job.chdir else None,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **APART,  # Ctrl-C reaches the sweep alone, which passes it on once.
            )

    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._asked_to_stop = True
        self._go_file.unlink(missing_ok=True)

    def kill(self) -> None:
        kill_family(self._process.pid)

    def finish(self) -> int:
        """Wait for its end, and return its exit status. If it could not say why it failed, do."""
        status, asked = self._process.wait(), self._asked_to_stop
        self.stop()
        directory = self.job.directory
        with suppress(UsageError, OSError), exclusive(directory.path):
            summary = directory.read_summary()
            wrote = directory.summary_stamp() != self._summary_before
            silent = not wrote or summary["status"] == "running"
            if status and silent and not asked and summary.get("status") != "finished":
                directory.write_summary(
                    summary | {"status": "failed", "error": self._cause(status)}
                )
        return status

    def _cause(self, status: int) -> str:
        if status < 0:
            return f"The process was killed by signal {-status}."
        output = self._output.read_bytes()[self._output_start :].decode(errors="replace").strip()
        _, found, message = f"\n{output}".rpartition("\nError: ")
        last_line = output.rpartition("\n")[2]
        return message if found else f"The process ended with status {status}. {last_line}"
