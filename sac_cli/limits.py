"""The memory and the cores that this process may use: the least that anyone allows."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Memory(NamedTuple):
    size: int
    source: str  # Completes "..., and {source} 5 GB".


def memory() -> Memory:
    """For this process and all that it starts, together."""
    found = [Memory(psutil.virtual_memory().total, "the machine has")]
    for numbers in (
        _of_cgroups("memory", "memory.max"),
        _of_cgroups("memory", "memory.limit_in_bytes"),
    ):
        found += [Memory(size, "its cgroup allows") for size, *_ in numbers]
    per_cpu = _of_slurm("MEM_PER_CPU") * _of_slurm("CPUS_ON_NODE")
    if megabytes := _of_slurm("MEM_PER_NODE") or per_cpu:
        found.append(Memory(megabytes << 20, "its Slurm job has"))
    return min(found)


def left_by_ulimit(reserved: int = 0) -> list[Memory]:
    """It counts what is only reserved too, so what this process has taken by now is left out."""
    found, process = [], psutil.Process()
    for name, flag, used in (("RLIMIT_AS", "-v", "vms"), ("RLIMIT_DATA", "-d", "data")):
        if hasattr(psutil, name) and (limit := process.rlimit(getattr(psutil, name))[0]) >= 0:
            left = max(limit - getattr(process.memory_info(), used) - reserved, 0)
            found.append(Memory(left, f"ulimit {flag} leaves"))
    return found


def cores() -> int:
    """Whole ones. macOS does not tell which cores a process may run on."""
    process = psutil.Process()
    found = [
        len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    ]
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        found += [quota // period for quota, period in _of_cgroups("cpu", *files) if quota > 0]
    if granted := _of_slurm("CPUS_PER_TASK") or _of_slurm("CPUS_ON_NODE"):
        found.append(granted)
    return max(min(found), 1)


def _of_slurm(name: str) -> int:
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _of_cgroups(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's group and each above it, in v1 or v2.

    A container sees its own group as the root, so the path that it is told may not exist.
    """
    lines = []
    with suppress(OSError):
        lines = _OWN_GROUPS.read_text(errors="surrogateescape").splitlines()
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(name.lstrip("/"))
            for group in (own, *own.parents):
                folder = _GROUPS / (controllers and controller) / group
                with suppress(OSError, ValueError):  # "max" is no limit.
                    yield [int(n) for file in files for n in (folder / file).read_text().split()]
