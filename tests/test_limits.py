import os
import re
import sys
from pathlib import Path

import psutil
import pytest

from sac_cli import UsageError, limits, train
from sac_cli.hydra_app.layers import compose
from sac_cli.sweeps.job import Job
from sac_cli.sweeps.scheduling import jobs_at_once
from tests.helpers import quick_arguments, quick_train, sh, summary

GB = 10**9
UNLIMITED = 2**63 - 4096
V1 = "5:cpu,cpuacct:/job/step\n4:memory:/job/step\n1:name=systemd:/\n0::/\n"

# A process's /proc/self/cgroup, and the files below /sys/fs/cgroup. Each allows 1 GB and 3 cores.
GROUPS = {
    "v2, in a container": ("0::/\n", {"memory.max": GB, "cpu.max": "350000 100000"}),
    "v2, nested": (
        "0::/a/b/c\n",
        {"a/memory.max": GB, "a/b/memory.max": 2 * GB, "a/b/c/memory.max": "max"}
        | {"a/cpu.max": "max 100000", "a/b/cpu.max": "30000 10000"},
    ),
    "v1, nested": (
        V1,
        {"memory/job/memory.limit_in_bytes": GB, "memory/job/step/memory.limit_in_bytes": UNLIMITED}
        | {"cpu/job/cpu.cfs_quota_us": 300, "cpu/job/cpu.cfs_period_us": 100}
        | {"cpu/job/step/cpu.cfs_quota_us": -1, "cpu/job/step/cpu.cfs_period_us": 100},
    ),
    "v1, in a container": (
        V1,
        {"memory/memory.limit_in_bytes": GB}
        | {"cpu/cpu.cfs_quota_us": 300, "cpu/cpu.cfs_period_us": 100},
    ),
}


@pytest.fixture
def machine(monkeypatch):
    """One like a Mac, with 64 cores and no /proc, until it is given groups."""

    def give_groups(own, files):
        Path("own").write_text(own)
        for name, content in files.items():
            Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
            Path("groups", name).write_text(f"{content}\n")

    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(limits, "_GROUPS", Path("groups"))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.delattr(psutil.Process, "cpu_affinity", raising=False)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    return give_groups


def test_without_any_limit_the_machine_is_all_there_is(machine):
    assert (limits.memory().size, limits.cores()) == (psutil.virtual_memory().total, 64)


@pytest.mark.parametrize(("own", "files"), GROUPS.values(), ids=GROUPS)
def test_the_least_of_the_cgroups_counts(machine, own, files):
    machine(own, files)
    assert (limits.memory().size, limits.cores()) == (GB, 3)


@pytest.mark.parametrize("granted", [{"MEM_PER_NODE": 600}, {"MEM_PER_CPU": 300}])
def test_slurms_grant_counts_where_it_is_less(machine, monkeypatch, granted):
    machine(*GROUPS["v2, nested"])
    for name, value in (granted | {"CPUS_ON_NODE": 2}).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (limits.memory().size, limits.cores()) == (600 << 20, 2)


def test_a_run_and_a_sweep_keep_within_them(machine):
    machine(*GROUPS["v2, nested"])
    with pytest.raises(UsageError, match=r"cgroup allows 1.0 GB. buffer_size=22000000 fits"):
        quick_train(buffer_size=1e12, total_steps=1e12)
    assert [jobs_at_once([Job(None, compose({}), n)] * 9, None) for n in (1, 0.3 * GB)] == [3, 2]


def test_a_resume_is_advised_what_a_resume_can_change(machine):
    quick_train(out="run", buffer_size=1e12, total_steps=5)
    machine(*GROUPS["v2, nested"])
    with pytest.raises(UsageError, match=r"total_steps=22000000 fits.*init="):
        train(resume="run", total_steps=1e12)
    assert train(resume="run", total_steps=22e6, stop={"after_minutes": 0.001})["steps"] > 5


def ulimit(name, value):
    resource = pytest.importorskip("resource")
    if name == "AS" and sys.platform != "linux":
        pytest.skip("only Linux holds a process to ulimit -v")
    return lambda: resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))


def test_too_few_open_files_for_the_copies_are_named():
    arguments = *quick_arguments(), "env.num=30"
    said = sh("sac-train", *arguments, preexec_fn=ulimit("NOFILE", 30), status=2).stderr
    assert said.count("\n") == 1 and "ulimit -n" in said


@pytest.mark.parametrize("sweep", [[], ["-m"]])
def test_a_ulimit_that_torch_does_not_fit_is_named(sweep):
    arguments = *quick_arguments(backend="torch"), *sweep
    said = sh("sac-train", *arguments, preexec_fn=ulimit("AS", 650_000_000), status=2).stderr
    assert said.count("\n") == 1 and "ulimit -v" in said and not Path("outputs").exists()


@pytest.mark.parametrize(("sweep", "run"), [([], "run"), (["-m"], "run/0")])
def test_under_ulimit_a_buffer_is_refused_with_a_size_that_works(sweep, run):
    limit = ulimit("AS", 5 * GB)
    settings = {"total_steps": 10**9, "stop.after_minutes": 0.005}
    arguments = *quick_arguments(**settings), *sweep, "out=run"
    said = sh("sac-train", *arguments, "buffer_size=1e9", preexec_fn=limit, status=2).stderr
    assert said.count("\n") == 1 and "ulimit -v leaves" in said
    sh(
        "sac-train",
        *arguments,
        advised := re.search(r"buffer_size=(\d+)", said)[0],
        preexec_fn=limit,
    )
    assert summary(run)["status"] == "finished" and int(advised.partition("=")[2]) > 5e7
