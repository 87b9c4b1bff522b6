import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest
from matplotlib.figure import Figure

from sac_cli import RunError, UsageError, load_policy, train
from sac_cli.training.metrics import MetricsWindow
from tests.helpers import (
    ROOT,
    assert_same_run,
    habit,
    quick_arguments,
    quick_train,
    rows,
    same_weights,
    sh,
    start,
    summary,
    wait_for,
    weights_of,
)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-40] ^= 1
    path.write_bytes(content)


def test_a_run_with_only_its_best_left_keeps_it(trained):
    shutil.copytree(trained, "run", ignore=shutil.ignore_patterns("resume", "last.*"))
    with pytest.raises(UsageError, match="init="):
        train(resume="run", total_steps=600)
    Path("run/summary.json").unlink()
    with pytest.raises(UsageError, match="init="):
        train(resume="run")
    assert same_weights(weights_of("run", "best"), weights_of(trained, "best"))


def test_a_resume_from_an_older_save_keeps_the_newer_checkpoints():
    settings = {"lr": 3e-3, "gamma": 0.9}
    quick_train(habit("Cart"), out="run", total_steps=200, **settings)
    shutil.copytree("run/resume", "older")
    newer = train(habit("Cart"), resume="run", total_steps=1000)
    best, last = weights_of("run", "best"), weights_of("run")
    shutil.rmtree("run/resume")
    shutil.move("older", "run/resume")
    Path("run/summary.json").unlink()
    again = train(habit("Cart"), resume="run", total_steps=210)
    assert (again["best_return"], again["best_step"]) == (newer["best_return"], newer["best_step"])
    assert again["best_step"] > 210 and same_weights(weights_of("run", "best"), best)
    assert same_weights(weights_of("run", "step-1000"), last)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (KeyError("bug"), "KeyError.*bug"),
        (OSError(5, "bug"), "OSError.*bug"),
        (MemoryError(), "the memory ran out"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "the memory ran out"),
    ],
)
def test_an_error_of_our_own_saves_and_tells_its_true_cause(monkeypatch, error, cause):
    def close(self, step, seconds, original=MetricsWindow.close):
        if step == 300:
            raise error
        return original(self, step, seconds)

    with monkeypatch.context() as patch:
        patch.setattr(MetricsWindow, "close", close)
        with pytest.raises(RunError, match=f"step 300:? {cause}.*intact"):
            quick_train(out="run")
    assert "Traceback" in Path("run/train.log").read_text()
    assert "from step 300" not in Path("run/train.log").read_text()
    assert train(resume="run")["status"] == "finished"
    assert "from step 300" in Path("run/train.log").read_text()


@pytest.mark.draws
def test_a_failing_plot_log_or_event_file_fails_no_run(trained, monkeypatch):
    quick_train(out="run", total_steps=200)
    for name in ("train.log", "tensorboard"):
        shutil.move(f"run/{name}", name)
    Path("run/train.log").mkdir()
    Path("run/tensorboard").touch()
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: 1 / 0)
    assert train(resume="run", total_steps=500)["status"] == "finished"
    assert_same_run(trained, "run")


def test_rows_wait_while_their_table_cannot_be_written(trained, monkeypatch):
    refusals, original = iter(range(6)), Path.open

    def busy(path, mode="r", *rest, **options):
        if path.name == "metrics.csv" and mode == "ab" and 0 < next(refusals, 0) < 4:
            raise PermissionError(13, "It is open in a spreadsheet")
        return original(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", busy)
    quick_train(out="run")
    assert_same_run(trained, "run")
    assert "open in a spreadsheet" in Path("run/train.log").read_text()


@pytest.mark.posix
def test_a_hung_environment_is_stopped_saved_and_leaves_no_process():
    cases = [
        ("sleep", 1, signal.SIGINT),
        ("compiled", 1, signal.SIGTERM),
        ("sleep", 2, signal.SIGTERM),
    ]
    runs = []
    for index, (how, copies, _) in enumerate(cases):
        Path(str(index)).mkdir()
        settings = {"env": habit("Hanging"), "env.kwargs.how": how, "env.num": copies}
        runs.append(start("sac-train", *quick_arguments(**settings), "out=run", cwd=str(index)))
    wait_for(lambda: len(list(Path().glob("*/hanging"))) == len(cases))
    family = [child for run in runs for child in psutil.Process(run.pid).children(recursive=True)]
    for run, (_, _, number) in zip(runs, cases, strict=True):
        run.send_signal(number)
    deadline = time.monotonic() + 20
    try:
        for run, (_, _, number) in zip(runs, cases, strict=True):
            stdout, _ = run.communicate(timeout=deadline - time.monotonic())
            assert run.returncode == 128 + number and "resume=run" in stdout
        assert not [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    finally:
        for run in runs:
            run.kill()
    ends = [summary(f"{index}/run") for index in range(len(cases))]
    assert [(end["status"], end["steps"]) for end in ends] == [
        ("interrupted", n) for n in (149, 149, 300)
    ]
    Path("mended").touch()
    train(habit("Hanging"), resume="1/run")
    quick_train(habit("Cart"), out="whole")
    assert_same_run("whole", "1/run")


@pytest.mark.posix
def test_a_hang_before_the_run_begins_leaves_no_process_either():
    run = start("sac-train", f"env={habit('Hanging')}", "env.kwargs.at=1")
    wait_for(Path("hanging").exists)
    simulators = psutil.Process(run.pid).children()
    run.terminate()
    assert run.wait(20) == -signal.SIGTERM and simulators
    assert not psutil.wait_procs(simulators, timeout=5)[1] and not Path("outputs").exists()


def test_an_export_replaces_another_only_if_it_is_named(trained):
    for _ in range(2):
        sh("sac-export", f"checkpoint={trained}")
    other = f"checkpoint={ROOT}/tests/storage/stored/format_1"
    assert "another policy" in sh("sac-export", other, status=2).stderr
    sh("sac-export", other, "out=policy.onnx")


@pytest.mark.parametrize("file", ["replay-*400.safetensors", "state.safetensors"])
def test_damage_in_the_newest_save_falls_back_to_the_one_before(trained, file):
    quick_train(out="run", total_steps=400, **{"save.every": 200})
    flip_a_bit(next(Path("run/resume").glob(file)))
    train(resume="run", total_steps=500)
    assert_same_run(trained, "run")
    assert (
        "checksum. Going on from the save before, at step 200" in Path("run/train.log").read_text()
    )


def test_damage_that_every_save_shares_is_refused_by_name():
    quick_train(out="run", total_steps=400, **{"save.every": 200})
    flip_a_bit(oldest := min(Path("run/resume").glob("replay-*")))
    assert oldest.name in sh("sac-train", "resume=run", "total_steps=500", status=2).stderr
    flip_a_bit(Path("run/checkpoints/best.safetensors"))
    with pytest.raises(UsageError, match=r"best\.safetensors is damaged"):
        load_policy("run")


def test_odd_text_survives_the_config_the_tables_and_a_resume():
    key = 'a\nb,\r"c ${x}'
    typed = {"env.kwargs.key": key.replace("$", "\\$"), "env.log_info": [key.replace("$", "\\$")]}
    settings = typed | {"env.kwargs.value": 1}
    quick_train(habit("Judged"), out="whole", **settings)
    quick_train(habit("Judged"), out="parts", total_steps=250, **settings)
    train(habit("Judged"), resume="parts", total_steps=500)
    train(config="whole/config.yaml", out="again")
    assert_same_run("whole", "parts")
    assert_same_run("whole", "again")
    assert [row[f"info/{key}"] for row in rows("parts/metrics.csv")] == ["20.0"] * 5
