"""A sweep on Slurm: the resources that suit its jobs, and following those in the queue."""

import glob
import logging
import math
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sac_cli.errors import RunError
from sac_cli.processes import APART
from sac_cli.runs.signals import StopRequest
from sac_cli.sweeps.job import Job, go_file_of

_SECONDS_BETWEEN_QUERIES = 5
_IF_UNKNOWN = 2_500_000_000  # Bytes, for a task that can be made only on the nodes.

# Each of the launcher's keys that we fill in, and the others by which a user asks for the same.
_RIVALS = {
    "mem_gb": ("mem", "mem_per_cpu", "mem_per_gpu"),
    "cpus_per_task": ("cpus_per_gpu",),
    "gpus_per_node": ("gres", "gpus", "gpus_per_task"),
}


def request(jobs: Sequence[Job], launcher: Mapping[str, Any]) -> dict[str, int]:
    """Enough for the largest job, of all that the `launcher`'s settings leave open."""
    needed = {
        "mem_gb": max(map(_gigabytes, jobs)),
        "cpus_per_task": max(job.cores for job in jobs),
        "gpus_per_node": int(any(job.config.device.startswith("cuda") for job in jobs)),
    }
    options = {**launcher, **launcher["additional_parameters"]}
    given = {key.replace("-", "_") for key, value in options.items() if value is not None}
    return {k: n for k, n in needed.items() if n and given.isdisjoint((k, *_RIVALS[k]))}


def _gigabytes(job: Job) -> int:
    """With a margin, since a job that needs more is killed, and one for the launcher and torch."""
    memory = job.memory or _IF_UNKNOWN
    return math.ceil(1.25 * memory / 2**30) + (1 if job.config.device == "cpu" else 4)


class LeftRunning(BaseException):
    """The sweep's own process is ending, and its jobs go on."""


class _Stopping(BaseException):
    """Ends submitit's wait, which for a cancelled job may be endless."""


@dataclass(frozen=True)
class Queue:
    """The jobs that one sweep has in Slurm."""

    sweep: Path
    folder: str | None  # The launcher's `submitit_folder`, if it is known. `%j` is a job's id.

    def follow(self, request: StopRequest, submit: Callable[[], None] = lambda: None) -> None:
        """Until none is left. Ctrl-C stops them, and any other signal leaves them."""
        # It warns at every poll if there is no sacct. Hydra would undo `disabled`.
        logging.getLogger("submitit").addFilter(lambda record: record.levelno >= logging.ERROR)

        def react(number: int) -> None:
            if number != signal.SIGINT:
                raise LeftRunning
            go_file_of(self.sweep).unlink(missing_ok=True)
            if ours := self._ids():
                subprocess.run(["scancel", "--state=PENDING", *ours], capture_output=True)

        def react_and_stop_waiting(number: int) -> None:
            react(number)
            raise _Stopping

        with request.calling(react):
            try:
                with suppress(_Stopping), request.calling(react_and_stop_waiting):
                    submit()
            except (RunError, OSError):  # One job's end is no reason to leave the others.
                self._await_the_end()
                raise
            self._await_the_end()

    def has_jobs(self) -> bool:
        """Whether any are running or queued."""
        if not (ours := self._ids()):
            return False
        command = ["squeue", "--all", "--me", "--noheader", "--format=%F"]
        queue = subprocess.run(command, capture_output=True, text=True, **APART)
        if queue.returncode:
            raise RunError(
                f"Slurm does not say whether the sweep's jobs have ended: {queue.stderr.strip()}. "
                "Any that it has go on. Try again later."
            )
        return not ours.isdisjoint(queue.stdout.split())

    def _await_the_end(self) -> None:
        while self.has_jobs():
            time.sleep(_SECONDS_BETWEEN_QUERIES)
        go_file_of(self.sweep).unlink(missing_ok=True)

    def _ids(self) -> set[str]:
        """submitit keeps each job's call in a file that is named by the job's id."""
        if not shutil.which("squeue"):
            return set()
        calls = list(self.sweep.glob(".submitit/*/[0-9]*_submitted.pkl"))
        if self.folder:  # Other sweeps may share it. The calls of this one name its directory.
            pattern = re.sub("%[jAat]", "*", glob.escape(self.folder)) + "/[0-9]*_submitted.pkl"
            own = os.fsencode(self.sweep.absolute()) + b"/"
            found = (Path(name) for name in glob.glob(pattern))  # noqa: PTH207 (it is absolute)
            calls += [call for call in found if own in _contents(call)]
        return {call.name.partition("_")[0] for call in calls}


def _contents(file: Path) -> bytes:
    with suppress(OSError):  # It may be another user's.
        return file.read_bytes()
    return b""
