"""With stand-ins for Slurm's commands. testbeds/slurm.sh has a real cluster."""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest

from tests.helpers import quick_arguments, sh, start, summary, wait_for

pytestmark = pytest.mark.posix

SLURM = "-m", "seed=0,1", "hydra/launcher=slurm", "out=s"


@pytest.fixture
def commands(monkeypatch):
    """A job is queued for as long as the file `queue` names it, and never runs."""
    scripts = {
        "sbatch": 'cat "$1" >> submitted; echo 7 > queue; echo Submitted batch job 7',
        "squeue": "touch asked; cat queue",
        "scancel": ": > queue",
        "sacct": "echo >> polls; exit 1",  # As on a cluster without accounting.
        "srun": "",
    }

    def write(**changed):
        for name, script in (scripts | changed).items():
            Path(name).write_text(f"#!/bin/sh\n{script}\n")
            Path(name).chmod(0o755)

    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    write()
    return write


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("jobs=1", {"mem": "2GB", "cpus-per-task": "1", "gpus-per-node": None, "array": "0-1%1"}),
        (
            "device=cuda threads=2 env.num=1,3 total_steps=2e8 buffer_size=2e8",
            {"mem": "11GB", "cpus-per-task": "5", "gpus-per-node": "1"},
        ),
        (
            "device=cuda hydra.launcher.gres=gpu:1 "
            "+hydra.launcher.additional_parameters.mem-per-cpu=3G",
            {"mem": None, "mem-per-cpu": "3G", "gpus-per-node": None, "gres": "gpu:1"},
        ),
        (
            "hydra.launcher.partition=short,long hydra.launcher.exclude=n[1-3]",
            {"partition": "short,long", "exclude": "'n[1-3]'"},
        ),
    ],
)
def test_the_request_follows_from_the_jobs_unless_it_is_typed(commands, typed, expected):
    commands(sbatch='cp "$1" submitted; exit 1')
    assert "launcher gave up" in sh("sac-train", *SLURM, *typed.split(), status=1).stderr
    options = dict(re.findall(r"#SBATCH --([\w-]+)=(.*)", Path("submitted").read_text()))
    expected |= {"time": "240", "signal": "USR2@120"}
    assert {key: options.get(key) for key in expected} == expected


def test_a_resume_never_loses_the_options_of_the_sweep(commands):
    commands(sbatch='cp "$1" submitted; exit 1')
    options = "hydra.launcher.account=lab", "hydra.launcher.additional_parameters.qos=long"
    sh("sac-train", *SLURM, *options, "hydra.launcher.mem_gb=32", status=1)
    resume = "sac-train", "resume=s", "hydra/launcher=slurm", "hydra.launcher.mem_gb=64"
    said = sh(*resume, status=2).stderr
    assert "trust=true" in said and all(option in said for option in options)
    for permission in (["trust=true"], options):
        Path("submitted").unlink()
        sh(*resume, *permission, status=1)
        submitted = Path("submitted").read_text()
        assert all(each in submitted for each in ("--account=lab", "--qos=long", "--mem=64GB"))


@pytest.mark.parametrize("folder", [[], ["hydra.launcher.submitit_folder=elsewhere/%j"]])
def test_jobs_outlive_the_shell_and_only_ctrl_c_stops_them(commands, folder):
    process = start("sac-train", *SLURM, *folder, *quick_arguments(total_steps=5))
    wait_for(lambda: Path("polls").exists() and len(Path("polls").read_text()) > 1)
    process.send_signal(signal.SIGHUP)
    stdout, stderr = process.communicate(timeout=60)
    again = shlex.split(stdout.splitlines()[-1])
    assert "WARNING" not in stdout + stderr
    assert Path("s/.running").exists() and Path("queue").read_text() == "7\n"

    process = start(*again)
    wait_for(Path("asked").exists)
    wait_for(lambda: "Running 2 job" in process.stdout.readline())
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130 and not Path("s/.running").exists()
    assert not Path("queue").read_text() and Path("submitted").read_text().count("--array") == 1
    sh("sac-train", "resume=s")
    assert summary("s/1")["status"] == "finished"
