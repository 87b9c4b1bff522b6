"""Starting and stopping processes."""

import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

# What a terminal, `kill`, a closed connection and Slurm send to stop a run.
STOP_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2", "SIGBREAK")
    if hasattr(signal, name)
)


# Arguments of `Popen`, for a process that the terminal's Ctrl-C does not reach.
APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


def await_end(pid: int, or_until: Callable[[], bool] = lambda: False) -> None:
    """Of a process that is no child of this one."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE and not or_until():
            time.sleep(0.1)


def kill_family(pid: int) -> None:
    """Kill a process and all that it has started, itself last."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
