"""A sweep on Slurm: the resources that suit its jobs, and following those in the queue."""

import logging
import math
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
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
        "cpus_per_task": max(job.config.threads + job.config.workers for job in jobs),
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


def follow(sweep: Path, request: StopRequest, submit: Callable[[], None] = lambda: None) -> None:
    """Until the queue has none of its jobs. Ctrl-C stops them, and any other signal leaves them."""
    # It warns at every poll if there is no sacct. Hydra would undo `disabled`.
    logging.getLogger("submitit").addFilter(lambda record: record.levelno >= logging.ERROR)
    go_file = go_file_of(sweep)

    def react(number: int) -> None:
        if number != signal.SIGINT:
            raise LeftRunning
        go_file.unlink(missing_ok=True)
        if ours := _ids(sweep):
            subprocess.run(["scancel", "--state=PENDING", *ours], capture_output=True)

    def react_and_stop_waiting(number: int) -> None:
        react(number)
        raise _Stopping

    with request.calling(react):
        try:
            with suppress(_Stopping), request.calling(react_and_stop_waiting):
                submit()
        except (RunError, OSError):  # One job's end is no reason to leave the others.
            _await_the_queue(sweep)
            raise
        _await_the_queue(sweep)


def _await_the_queue(sweep: Path) -> None:
    while has_jobs_of(sweep):
        time.sleep(_SECONDS_BETWEEN_QUERIES)
    go_file_of(sweep).unlink(missing_ok=True)


def _ids(sweep: Path) -> set[str]:
    """submitit keeps a folder for each job, named by its id."""
    folders = sweep.glob(".submitit/[0-9]*/") if shutil.which("squeue") else ()
    return {folder.name.partition("_")[0] for folder in folders}


def has_jobs_of(sweep: Path) -> bool:
    """Whether any are running or queued."""
    if not (ours := _ids(sweep)):
        return False
    command = ["squeue", "--all", "--me", "--noheader", "--format=%F"]
    queue = subprocess.run(command, capture_output=True, text=True, **APART)
    if queue.returncode:
        raise RunError(
            f"Slurm does not say whether the sweep's jobs have ended: {queue.stderr.strip()}. "
            "Any that it has go on. Try again later."
        )
    return not ours.isdisjoint(queue.stdout.split())
