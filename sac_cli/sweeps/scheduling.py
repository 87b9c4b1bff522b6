"""Running jobs side by side: on this machine's cores, or through one of Hydra's launchers."""

import errno
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import psutil

from sac_cli import limits
from sac_cli.hydra_app.overrides import as_text
from sac_cli.hydra_app.plugins import JobCallbacks, SweepPlugins
from sac_cli.reports.labels import differences
from sac_cli.runs.signals import StopRequest
from sac_cli.sweeps import slurm
from sac_cli.sweeps.job import DISK_FULL, Job, JobProcess, go_file_of

_POLL_SECONDS = 0.02
_SWEEP_BYTES = 200_000_000  # Of the process that starts the jobs.
_SECONDS_TO_AWAIT_SLURM = 300


def jobs_at_once(jobs: Sequence[Job], asked: int | None) -> int:
    """As many as asked for, or as there are cores for, and no more than fit in memory."""
    is_a_machine = any(job.config.update_timing == "episode" for job in jobs)  # There is one.
    wanted = asked or (1 if is_a_machine else limits.cores() // max(job.cores for job in jobs))
    memory = min(psutil.virtual_memory().available, limits.memory().size - _SWEEP_BYTES)
    for fitting, job in enumerate(sorted(jobs, key=lambda job: -job.memory)):
        memory -= job.memory
        if memory < 0:
            return max(min(wanted, fitting), 1)
    return max(wanted, 1)


def run_here(
    jobs: Sequence[Job], at_once: int, should_stop: Callable[[], bool], callbacks: JobCallbacks
) -> None:
    """Raises OSError if the disk is full, once the running jobs have stopped."""
    waiting, running = deque(jobs), list[JobProcess]()

    def start(job: Job) -> None:
        callbacks.started(job.number, job.config, job.directory.path)
        running.append(JobProcess(job))

    def finish(process: JobProcess) -> int:
        status, job = process.finish(), process.job
        running.remove(process)
        callbacks.ended(job.number, job.directory.read_summary)
        return status

    def stop_all() -> None:
        for process in running:
            process.stop()
        while running:
            finish(running[-1])

    try:
        try:
            while (waiting or running) and not should_stop():
                for process in [process for process in running if not process.is_running()]:
                    _raise_if_disk_full(finish(process))
                while waiting and len(running) < at_once and not should_stop():
                    start(waiting.popleft())
                time.sleep(_POLL_SECONDS)
        except OSError:
            stop_all()
            raise
        stop_all()
    except KeyboardInterrupt:  # The second Ctrl-C.
        for process in running:
            process.kill()
        raise


def _raise_if_disk_full(status: int) -> None:
    if status == DISK_FULL:
        raise OSError(errno.ENOSPC, "A job had no room for its files")


def run_with_launcher(
    jobs: Sequence[Job],
    at_once: int | None,
    should_stop: Callable[[], bool],
    plugins: SweepPlugins,
    directory: Path,
    request: StopRequest,
) -> None:
    """The launcher itself must not be interrupted: joblib would kill its jobs before they save."""
    go_file, done = go_file_of(directory), threading.Event()
    go_file.touch()
    on_slurm = plugins.launcher == "SlurmLauncher"

    def pass_on_stop() -> None:
        while not done.wait(0.1):
            if should_stop() and not (on_slurm and request()):
                go_file.unlink(missing_ok=True)

    def launch(resources: Mapping[str, int]) -> None:
        plugins.pass_on(in_worker, overrides, at_once, resources)
        if not (go_file.exists() or should_stop()):
            _raise_if_disk_full(DISK_FULL)

    threading.Thread(target=pass_on_stop, daemon=True).start()
    varying = differences([job.config.settings() for job in jobs])  # For the launcher to show.
    overrides = [[f"++{k}={as_text('', v)}" for k, v in one.items()] for one in varying]
    in_worker = partial(_in_worker, jobs, str(go_file), os.getpid())
    try:
        if on_slurm:
            queue = slurm.Queue(directory, plugins.submitit_folder())
            queue.follow(request, partial(launch, slurm.request(jobs, plugins.settings)))
        else:
            launch({})
    finally:
        done.set()
        if not on_slurm:
            go_file.unlink(missing_ok=True)


def _in_worker(jobs: Sequence[Job], go_path: str, sweep_pid: int, index: int) -> None:
    go_file = Path(go_path)  # It comes as text, which `slurm.Queue` looks for in the pickled call.
    if os.getpid() != sweep_pid and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    if not go_file.exists():
        return
    process = JobProcess(jobs[index])
    try:
        while process.is_running() and go_file.exists():
            time.sleep(0.1)
    finally:  # Also when submitit, on a pre-emption or a time-out, requeues this call and exits.
        if process.is_running():
            process.stop()
        status = process.finish()
    if status == DISK_FULL:
        go_file.unlink(missing_ok=True)
    if status > 128 and os.environ.get("SUBMITIT_EXECUTOR") == "slurm" and go_file.exists():
        # Slurm signalled the job directly. To return now would pass for done, with no requeue.
        time.sleep(_SECONDS_TO_AWAIT_SLURM)
