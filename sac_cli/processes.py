"""Stopping processes."""

import signal
from contextlib import suppress

import psutil

# What a terminal, `kill`, a closed connection and Slurm send to stop a run.
STOP_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2")
    if hasattr(signal, name)
)


def kill_family(pid: int) -> None:
    """Kill a process and all that it has started, itself last."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
