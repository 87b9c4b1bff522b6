import os
import re
import shutil
import signal
import sqlite3
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from omegaconf import OmegaConf

from sac_cli import limits
from sac_cli.hydra_app.layers import compose
from sac_cli.storage.directory import RunDirectory
from sac_cli.sweeps import scheduling
from sac_cli.sweeps.directory import SweepDirectory
from sac_cli.sweeps.job import Job
from sac_cli.sweeps.study import Study
from tests.helpers import (
    assert_same_run,
    paste,
    quick_arguments,
    quick_train,
    rows,
    sh,
    start,
    summary,
    toy,
    wait_for,
)

ENDLESS = {"total_steps": 10**6}


def test_a_grid_runs_each_job_as_it_would_run_alone():
    stdout = sh("sac-train", *quick_arguments(), "alpha=0.2,learned", "-m", "seed=0,1").stdout
    (sweep,) = Path("outputs/sweeps").iterdir()
    quick_train(out="alone", alpha=0.2, seed=1)
    assert_same_run("alone", sweep / "1")
    assert "Pendulum-v1: final return" in stdout and "alpha=learned" in stdout
    assert "already holds" in sh("sac-train", "-m", f"out={sweep}", status=2).stderr


def test_no_job_waits_on_standard_input():
    """On Windows a thread that does can hang the import of NumPy."""
    Path("asks.py").write_text(
        "import sys, gymnasium\n"
        "def make():\n"
        "    assert sys.stdin.read() == '' if 'job' in sys.argv[0] else True\n"
        "    return gymnasium.make('Pendulum-v1')\n"
    )
    silent, writing_end = os.pipe()
    arguments = "-m", *quick_arguments(env="asks.py:make", total_steps=5), "out=s"
    sh("sac-train", *arguments, stdin=silent, timeout=60)
    os.close(silent), os.close(writing_end)
    assert summary("s/0")["status"] == "finished"


def test_failures_are_listed_with_their_causes_and_resume_repeats_nothing():
    arguments = [*quick_arguments(env=toy("Faulty")), "env.kwargs.fault=raise,none,exit", "out=s"]
    stdout = sh("sac-train", "-m", *arguments, status=1).stdout
    assert f"s{os.sep}0: failed. At step 250" in stdout and "the gearbox jammed" in stdout
    assert f"s{os.sep}2: failed. The process ended with status 3" in stdout
    finished = summary("s/1")
    assert f"env={toy('Faulty')}" in sh("sac-train", "resume=s", status=2).stderr
    Path("mended").touch()
    shutil.rmtree("s/1/resume")
    paste(stdout.splitlines()[-1])
    assert summary("s/1") == finished
    assert_same_run("s/0", "s/1")
    assert_same_run("s/2", "s/1")


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
@pytest.mark.posix
def test_ctrl_c_saves_every_running_job(launcher):
    """With subprocess environments, which a launcher's own workers could not start."""
    arguments = [*quick_arguments(**ENDLESS), "seed=0,1,2", "jobs=2", "env.num=2", "out=s"]
    process = start(
        "sac-train", "-m", *arguments, f"hydra/launcher={launcher}", start_new_session=True
    )
    wait_for(lambda: rows("s/0/metrics.csv") and rows("s/1/metrics.csv"))
    os.killpg(process.pid, signal.SIGINT)
    stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (130, "")
    assert [summary(f"s/{job}")["status"] for job in (0, 1)] == ["interrupted"] * 2
    assert "s/2: not started" in stdout

    steps = max(summary(f"s/{job}")["steps"] for job in (0, 1)) + 10
    paste(stdout.splitlines()[-1], f"total_steps={steps}")
    for seed in (1, 2):
        quick_train(out=f"alone{seed}", seed=seed, total_steps=steps, **{"env.num": 2})
        assert_same_run(f"alone{seed}", f"s/{seed}")


@pytest.mark.posix
def test_jobs_save_and_stop_if_the_sweep_is_killed():
    process = start("sac-train", "-m", *quick_arguments(**ENDLESS), "out=s")
    wait_for(lambda: rows("s/0/metrics.csv"))
    process.kill()
    wait_for(lambda: summary("s/0")["status"] == "interrupted")


@pytest.mark.parametrize(("minutes", "case"), [(60, "preempted"), (5, "timed-out")])
@pytest.mark.posix
def test_a_submitit_job_saves_is_requeued_and_resumes(minutes, case):
    """Slurm gives notice of both with the same signal. submitit tells them apart by the clock."""
    settings = {"env": toy("Slider"), "env.kwargs.wait": 0.002, "total_steps": 1000}
    launcher = "hydra/launcher=submitit_local", f"hydra.launcher.timeout_min={minutes}"
    process = start("sac-train", "-m", *quick_arguments(**settings), *launcher, "out=s")
    wait_for(lambda: rows("s/0/metrics.csv"))
    family = psutil.Process(process.pid).children(recursive=True)
    (job,) = [child for child in family if "sac_cli.cli.job" in child.cmdline()]
    job.parent().send_signal(signal.SIGUSR2)
    assert process.wait(timeout=120) == 0
    log = Path("s/0/train.log").read_text()
    assert "interrupted" in log and log.count("Training sac_v1") == 2
    assert any(case in path.read_text() for path in Path("s/.submitit").rglob("*log.*"))
    quick_train(out="alone", **settings | {"env.kwargs.wait": 0})
    assert_same_run("alone", "s/0")


def test_a_search_is_continued_and_its_leaders_run_again():
    out = "a search?" if os.name == "posix" else "a search#"  # Each means something in a URL.
    arguments = [*quick_arguments(), "search=sac", "hydra.sweeper.n_trials=2", f"out={out}"]
    arguments += ["seed=0,1", "leaders=1", "fresh_seeds=2", "eval.metric=min:return"]
    stdout = sh("sac-train", "-m", *arguments).stdout
    shutil.copytree(f"{out}/0", "first")
    lines = stdout.splitlines()
    stdout = paste(lines[lines.index("Continue the search with:") + 1]).stdout
    assert_same_run("first", f"{out}/0")
    returns = [summary(f"{out}/{job}")["final_return"] for job in range(8)]
    finals = [-(returns[job] + returns[job + 1]) / 2 for job in (0, 2, 4, 6)]
    study = sqlite3.connect(f"{out}/study.db")
    assert [value for (value,) in study.execute("select value from trial_values")] == finals
    assert study.execute("select direction from study_directions").fetchall() == [("MAXIMIZE",)]

    leader = RunDirectory(Path(f"{out}/{2 * finals.index(max(finals))}")).read_config()
    again = [job.read_config() for job in SweepDirectory(Path(f"{out}/leaders")).jobs()]
    assert again[-2:] == [replace(leader, seed=seed) for seed in (2, 3)]
    assert len(again) == (2 if finals.index(max(finals)) < 2 else 4)
    assert stdout.endswith("seed=2,3\n") and "had only the search's seeds" in stdout
    assert re.search(
        rf"sac-eval .*checkpoint=.*{re.escape(str(Path(out, 'leaders')) + os.sep)}\d", stdout
    )
    assert "comparable" in sh("sac-train", "-m", *arguments, "gamma=0.5", status=2).stderr
    assert "continued" in sh("sac-train", f"resume={out}", status=2).stderr


def test_no_more_jobs_at_once_than_cores_and_memory_allow(monkeypatch):
    monkeypatch.setattr(limits, "cores", lambda: 8)
    memory = SimpleNamespace(available=100, total=10**10)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)

    def at_once(memory, threads=1, asked=None):
        return scheduling.jobs_at_once(
            [Job(None, compose({"threads": threads}), memory)] * 20, asked
        )

    assert [at_once(1), at_once(1, threads=2), at_once(1, asked=12)] == [8, 4, 12]
    assert [at_once(30), at_once(30, asked=12), at_once(150)] == [3, 3, 1]
    with_copies = Job(None, compose({"env.num": 3}), memory=1)
    assert scheduling.jobs_at_once([with_copies] * 20, None) == 2


def test_a_sweep_shows_failures_at_once_and_stops_when_the_first_all_fail_alike():
    arguments = *quick_arguments(env=toy("Faulty")), "env.kwargs.at=20", "seed=range(8)", "jobs=1"
    result = sh("sac-train", "-m", *arguments, "out=s", status=1)
    assert "job 0  failed      seed=0  At step" in result.stdout and "failed alike" in result.stderr
    assert len(list(Path("s").glob("*/summary.json"))) == 4


def test_one_failing_setting_does_not_stop_the_others():
    arguments = *quick_arguments(env=toy("Faulty"), total_steps=30), "env.kwargs.at=20,999"
    sh("sac-train", "-m", *arguments, "seed=range(4)", "out=s", status=1)
    assert [summary(f"s/{job}")["status"] for job in range(8)] == ["failed"] * 4 + ["finished"] * 4


def test_a_resumed_sweep_keeps_its_jobs():
    sh("sac-train", "-m", *quick_arguments(total_steps=5), "seed=0,1", "jobs=1", "out=s")
    assert "2 job(s), 1 at once" in sh("sac-train", "resume=s", "total_steps=6").stdout


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
@pytest.mark.posix
def test_a_full_disk_stops_a_sweep_with_one_message(trained, launcher):
    import resource

    def limit(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    arguments = "-m", *quick_arguments(), "seed=range(4)", "jobs=1", f"hydra/launcher={launcher}"
    result = sh("sac-train", *arguments, "out=s", preexec_fn=limit(100), status=1)
    assert result.stderr.count("\n") == 1 and "No job began" in result.stderr
    result = sh("sac-train", *arguments, "out=s", preexec_fn=limit(20_000), status=1)
    assert result.stderr.count("\n") == 1 and "Free some disk space" in result.stderr
    assert not Path("s/1/summary.json").exists()
    paste(result.stdout.splitlines()[-1])
    assert_same_run(trained, "s/0")


@pytest.mark.posix
def test_an_interrupted_trial_is_finished_and_counted_once():
    settings = {"env": toy("Slider"), "env.kwargs.wait": 0.003, "total_steps": 600}
    arguments = (
        "-m",
        *quick_arguments(**settings),
        "search=sac",
        "leaders=0",
        "hydra.sweeper.n_trials=1",
        "out=s",
    )
    process = start("sac-train", *arguments)
    wait_for(lambda: rows("s/0/metrics.csv"))
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert summary("s/0")["status"] == "interrupted"
    sh("sac-train", *arguments)
    study = sqlite3.connect("s/study.db")
    assert study.execute("select state from trials").fetchall() == [("COMPLETE",)] * 2
    values = [value for (value,) in study.execute("select value from trial_values")]
    assert values == [summary(f"s/{job}")["final_return"] for job in (0, 1)]


def test_a_search_learns_between_trials_however_many_could_run_at_once(tmp_path):
    sweeper = OmegaConf.create({"storage": None, "study_name": None, "direction": "maximize"})
    sweeper.merge_with({"n_jobs": 0, "n_trials": 20, "sampler": {"n_startup_trials": 10}})
    Study(sweeper, SweepDirectory(tmp_path), at_once=64, seeds=2)
    assert (sweeper.n_jobs, sweeper.sampler.n_startup_trials) == (5, 5)


def test_hydras_callbacks_hear_of_each_job(monkeypatch):
    Path("hooks.py").write_text(
        "from hydra.experimental.callback import Callback\n"
        "class Hooks(Callback):\n"
        "    def on_job_start(self, config, **_): print('began', config.seed)\n"
        "    def on_job_end(self, job_return, **_): print(job_return.status.name)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    hooks = "+hydra.callbacks.mine._target_=hooks.Hooks"
    said = sh(
        "sac-train", "-m", *quick_arguments(total_steps=2), "seed=4,5", "jobs=1", hooks
    ).stdout
    assert re.findall(r"began \d|COMPLETED", said) == [
        "began 4",
        "COMPLETED",
        "began 5",
        "COMPLETED",
    ]
