import errno
import os
import random
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sac_cli import RunError, UsageError, train
from sac_cli.storage.files import read_state
from sac_cli.training import loop
from tests.helpers import (
    assert_same_run,
    goal_task,
    quick_arguments,
    quick_train,
    rows,
    same_weights,
    sh,
    start,
    summary,
    toy,
    wait_for,
    weights_of,
)


@pytest.mark.parametrize(
    "settings", [{}, {"buffer_size": 150, "algo": "sac_v2"}, {"algo": "sac_plus"}]
)
def test_extending_equals_asking_for_more_at_first(backend, settings):
    settings = settings | {"backend": backend, "noise_correlation": 0.5, "updates_per_step": 0.7}
    quick_train(out="whole", **settings)
    quick_train(out="parts", total_steps=57, **settings)
    train(resume="parts", total_steps=333)
    shutil.move("parts", "moved é, [1]")
    train(resume="moved é, [1]", total_steps=500)
    assert_same_run("whole", "moved é, [1]")
    events = EventAccumulator("moved é, [1]/tensorboard").Reload()
    assert [event.step for event in events.Scalars("eval/return_mean")] == [200, 400, 500]
    losses = [float(row["q_loss"]) for row in rows("whole/metrics.csv")[1:]]
    assert [event.value for event in events.Scalars("train/q_loss")] == pytest.approx(losses)


@pytest.mark.parametrize("env", ["Hopper-v5", "BipedalWalker-v3", "LunarLanderContinuous-v3"])
def test_simulators_return_to_mid_episode(env):
    settings = {"env.max_episode_steps": 120, "eval.episodes": 2, "warmup_steps": 100}
    quick_train(env, out="whole", **settings)
    quick_train(env, out="parts", total_steps=291, **settings)
    train(resume="parts", total_steps=500)
    assert_same_run("whole", "parts")


@pytest.mark.parametrize(("subprocesses", "algo"), [(False, "sac_plus"), (True, "sac_v1")])
def test_several_copies_resume_exactly(subprocesses, algo):
    settings = {"env.num": 3, "env.subprocesses": subprocesses, "buffer_size": 200, "algo": algo}
    quick_train(toy("Slider"), out="whole", **settings)
    quick_train(toy("Slider"), out="parts", total_steps=290, **settings)
    train(toy("Slider"), resume="parts", total_steps=500)
    assert_same_run("whole", "parts")


@pytest.mark.parametrize("env", ["Unrepeatable", "HiddenGoal"])
def test_an_episode_that_cannot_be_replayed_begins_anew_and_says_so(env):
    quick_train(toy(env), out="run", total_steps=203, **{"env.kwargs.gain": 0})
    assert train(toy(env), resume="run", total_steps=300)["steps"] == 300
    assert "could not be replayed" in Path("run/train.log").read_text()
    before, after = (read_state(path)[0] for path in sorted(Path("run/resume").glob("replay-*")))
    assert not before["truncated"][-1] and after["truncated"][0]  # The same step.
    assert after["observations"]["0"]["final"][0, 1] == pytest.approx(3 / 25, abs=0.05)
    assert after["observations"]["0"]["rows"][1, 1] == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    "case",
    [
        {"env": goal_task("Ending"), "algo": "sac_plus", "env.num": 2, "total_steps": 1500},
        {"env": "CartPole-v1", "observation.history": 2, "backend": "torch", "total_steps": 500},
    ],
)
def test_kills_at_random_moments_change_nothing(case):
    """A save every few steps, so that many kills fall inside one. benchmarks/kills.py has more."""
    steps, settings = case["total_steps"], case | {"buffer_size": 300, "save.every": 20}
    quick_train(out="whole", **settings)
    moments = random.Random(0)
    arguments = [*quick_arguments(**settings), "out=run"]
    for target in (0, *sorted(moments.sample(range(1, steps // 100 - 2), 2))):
        process = start("sac-train", *arguments)
        wait_for(
            lambda n=target: Path("run/config.yaml").exists() and len(rows("run/metrics.csv")) >= n
        )
        time.sleep(moments.uniform(0, 0.05) if target else 0)
        process.kill()
        process.communicate()
        assert process.returncode
        arguments = ["resume=run", "trust=true"]
    sh("sac-train", *arguments)
    assert_same_run("whole", "run")
    assert not list(Path("run").rglob("*.partial"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.posix
def test_a_signal_to_the_whole_group_saves_and_prints_how_to_resume(number):
    settings = {"env": toy("Slider"), "env.num": 2, "total_steps": 10**6}
    process = start("sac-train", *quick_arguments(**settings), "out=a run", start_new_session=True)
    wait_for(lambda: len(rows("a run/metrics.csv")) > 3)
    assert "in use by another process" in sh("sac-train", "resume=a run", status=2).stderr
    children = psutil.Process(process.pid).children()
    workers = [each for each in children if "resource_tracker" not in " ".join(each.cmdline())]
    os.killpg(process.pid, number)
    stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (128 + number, "")
    assert len(workers) == 2 and not any(worker.is_running() for worker in workers)
    assert stdout.splitlines()[-1] == f"sac-train 'resume=a run' env={toy('Slider')}"
    assert summary("a run")["status"] == "interrupted"

    steps = summary("a run")["steps"] + 100
    train(toy("Slider"), resume="a run", total_steps=steps)
    quick_train(out="whole", **settings | {"total_steps": steps, "env.subprocesses": False})
    assert_same_run("whole", "a run")


def test_subprocesses_end_with_a_run_that_is_killed():
    settings = {"env": toy("Slider"), "env.num": 2, "total_steps": 10**6}
    process = start("sac-train", *quick_arguments(**settings), "out=run")
    wait_for(lambda: rows("run/metrics.csv"))
    process.kill()
    process.communicate(timeout=10)  # Its output closes only when no worker holds it open.


def test_a_run_is_also_saved_by_the_clock(monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0.01)
    quick_train(out="run")
    assert Path("run/train.log").read_text().count("saved") > 2


@pytest.mark.parametrize("writes", range(3, 12))
@pytest.mark.posix
def test_a_full_disk_leaves_the_previous_save(trained, monkeypatch, writes):
    shutil.copytree(trained, "run")
    allowed, fsync = iter(range(writes)), os.fsync

    def until_full(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda d: until_full(d) if Path(f"/dev/fd/{d}").is_file() else 0)
        with pytest.raises(RunError, match=r"No space left on device.*previous save is intact"):
            train(resume="run", total_steps=700, **{"save.every": 100})
    train(resume="run", total_steps=700)
    quick_train(out="whole", total_steps=700)
    assert_same_run("whole", "run")


def test_backend_threads_and_intervals_may_change(trained):
    shutil.copytree(trained, "run")
    changes = {"backend": "torch", "threads": 2, "log.every": 50, "eval.every": 0, "gamma": 0.99}
    assert train(resume="run", total_steps=600, **changes)["backend"] == "torch"
    assert [row["step"] for row in rows("run/metrics.csv")][-3:] == ["500", "550", "600"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"gamma": 0.9}, r"gamma \(from 0.99 to 0.9\)"),
        ({"alpha": 0.2}, "alpha.learned"),
        ({"env.kwargs.g": 3}, "env.kwargs.g"),
        ({"eval.episodes": 3}, "eval.episodes"),
        ({"env": "MountainCarContinuous-v0"}, "env.id"),
        ({"total_steps": 499}, "behind the run"),
        ({"out": "elsewhere"}, "out="),
    ],
)
def test_other_changes_are_refused_by_name(trained, change, named):
    shutil.copytree(trained, "run")
    with pytest.raises(UsageError, match=named):
        train(resume="run", **change)
    assert_same_run(trained, "run")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: edit(run / "config.yaml", "tau: 0.005", "tau: 0.5"), "tau .* edited"),
        (lambda run: edit(run / "config.yaml", "seed: 0", "seed: ${oc.env:HOME}"), "seed must be"),
        (lambda run: edit(run / "config.yaml", "id: Pend", "id: this:Pend"), "env=this:Pendulum"),
        (lambda run: shutil.rmtree(run / "resume"), "lost its resume/"),
        (lambda run: next(run.glob("resume/replay-*")).unlink(), "is missing.*Restore it"),
        (lambda run: os.truncate(run / "resume/state.safetensors", 9000), "cut off"),
    ],
)
def test_a_damaged_directory_is_refused_and_left_as_it_is(trained, damage, message):
    shutil.copytree(trained, "run")
    damage(Path("run"))
    with pytest.raises(UsageError, match=message):
        train(resume="run", total_steps=600)
    assert_same_run(trained, "run")


def test_a_table_saved_by_a_spreadsheet_is_named(trained):
    shutil.copytree(trained, "run")
    edit(Path("run/metrics.csv"), ",", ";")
    with pytest.raises(UsageError, match=r"metrics\.csv is no longer"):
        train(resume="run", total_steps=600)
    Path("run/metrics.csv").unlink()
    assert train(resume="run", total_steps=600)["status"] == "finished"


def test_extending_keeps_the_policy_that_had_finished():
    quick_train(out="run", total_steps=150)
    finished = weights_of("run", "best")
    train(resume="run", total_steps=300)
    assert same_weights(weights_of("run", "step-150"), finished)


def test_a_finished_run_is_not_repeated(trained):
    shutil.copytree(trained, "run")
    assert "already finished" in sh("sac-train", "resume=run").stdout
    assert summary("run") == summary(trained)
