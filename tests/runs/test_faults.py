from pathlib import Path

import pytest

from sac_cli import RunError, UsageError, train
from tests.helpers import (
    assert_same_run,
    quick_arguments,
    quick_train,
    sh,
    start,
    summary,
    toy,
    weights_of,
)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", "At step 250: .*ZeroDivisionError in step: the gearbox jammed"),
        ("observation", r"At step 250: .*observation\[1\] is nan"),
        ("quit", "At step 250: .*SystemExit"),
        ("reward", "At step 250: .*reward is inf"),
    ],
)
def test_a_fault_in_the_environment_saves_what_is_sound(fault, message):
    settings = {"env.kwargs.fault": fault}
    with pytest.raises(RunError, match=message):
        quick_train(toy("Faulty"), out="run", **settings)
    assert (summary("run")["status"], summary("run")["steps"]) == ("failed", 249)
    Path("mended").touch()
    train(toy("Faulty"), resume="run")
    quick_train(toy("Faulty"), out="whole", **settings)
    assert_same_run("whole", "run")


@pytest.mark.parametrize("subprocesses", [False, True])
def test_a_fault_while_the_learner_updates_leaves_the_run_exact(subprocesses):
    settings = {"env.num": 2, "env.kwargs.at": 90, "total_steps": 300}
    with pytest.raises(RunError, match="gearbox"):
        quick_train(toy("Faulty"), out="run", **settings, **{"env.subprocesses": subprocesses})
    Path("mended").touch()
    train(toy("Faulty"), resume="run")
    quick_train(toy("Faulty"), out="whole", **settings, **{"env.subprocesses": False})
    assert_same_run("whole", "run")


@pytest.mark.parametrize("copies", [1, 2])
def test_the_users_traceback_is_shown_once(copies):
    arguments = quick_arguments(env=toy("Faulty"), **{"env.num": copies, "env.kwargs.at": 90})
    result = sh("sac-train", *arguments, "out=run", status=1)
    assert result.stderr.count("Traceback") == 1
    assert 'toys.py", line' in result.stderr and "sac_cli/" not in result.stderr
    assert result.stdout.splitlines()[-1].startswith("sac-train resume=run env=")


def test_a_fault_in_the_first_step_leaves_no_directory():
    with pytest.raises(RunError, match=r"check before the run.*TypeError"):
        quick_train(**{"env.kwargs.g": "abc"})
    assert not Path("outputs").exists()


def test_a_closed_pipe_does_not_end_the_run():
    process = start("sac-train", *quick_arguments(), "out=run")
    process.stdout.close()
    assert process.stderr.read().endswith("sac-eval checkpoint=run\n")
    assert (process.wait(), summary("run")["status"]) == (0, "finished")


def test_a_subprocess_that_dies_fails_the_run_with_a_save():
    with pytest.raises(RunError, match="subprocess of the environment died"):
        quick_train(
            toy("Faulty"), out="run", **{"env.num": 2, "env.kwargs": {"fault": "exit", "at": 90}}
        )
    assert summary("run")["steps"] == 178 and weights_of("run")


def test_divergence_never_replaces_a_checkpoint(backend):
    with pytest.raises(RunError, match=r"diverged at step 10\d: .*new run with a lower lr"):
        quick_train(out="run", backend=backend, lr=1e30, **{"save.every": 100, "eval.every": 1})
    assert summary("run")["status"] == "failed"
    learned = [v for name, v in weights_of("run").items() if not name.startswith("observation")]
    assert all(abs(values).max() < 1 for values in learned)


def test_an_unreachable_entropy_target_is_refused():
    with pytest.raises(UsageError, match=r"out of reach.*0\.6836"):
        quick_train(**{"alpha.target_entropy": 0.69})
    assert not Path("outputs").exists()


def test_a_buffer_that_the_run_would_never_fill_is_no_obstacle():
    assert quick_train(buffer_size=1e12)["status"] == "finished"
