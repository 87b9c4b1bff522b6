"""The real clients: W&B offline, and MLflow on a local store."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from sac_cli import events, train
from sac_cli.trackers import process
from tests.helpers import QUICK, assert_same_run, quick_arguments, quick_train, rows, sh, toy

SECRETS = {
    "env.kwargs.note": {
        "api_key": "hunter22",
        "url": "ftp://me:a/hunter22@x",
        "pwd": "hunter22",
        "api_keys": ["hunter22"],
        "dsn": "host=h password=hunter22",
        "v": "${oc.env:V}",
    }
}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store.db")
    monkeypatch.setenv("V", "hunter22")
    monkeypatch.setattr(process, "_SECONDS_TO_WAIT", 120)


def wandb_records(folder):
    return [file.read_bytes() for file in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb"))]


def test_wandb_gets_one_run_across_a_resume_and_no_secret():
    pytest.importorskip("wandb")
    quick_train(toy("Slider"), out="run", total_steps=200, track="wandb", name="my-try", **SECRETS)
    train(resume="run", total_steps=400, trust=True)
    run_id = json.loads(Path("run/tracker.json").read_text())["wandb"]["id"]
    assert [path.name[-16:] for path in Path("run/wandb").glob("offline-run-*")] == [run_id] * 2
    first, second = wandb_records("run")
    early, late = (row["return_mean"].encode() for row in rows("run/eval.csv"))
    assert early in first and late in second and b"final_return" in second
    assert b"my-try" in first and b"batch_size" in first and b"hunter22" not in first + second


def test_mlflow_groups_a_sweep_and_continues_its_runs():
    mlflow = pytest.importorskip("mlflow")
    arguments = quick_arguments(total_steps=200, track="mlflow", name="study")
    sh("sac-train", "-m", *arguments, "seed=0,1", "out=sweep")
    train(resume="sweep/1", total_steps=400)
    client = mlflow.MlflowClient()
    found = client.search_runs([client.get_experiment_by_name("sac-cli").experiment_id])
    runs = {run.info.run_name: run for run in found}
    assert runs.keys() == {"study sweep", "study/0", "study/1"}
    run = runs["study/1"]
    assert run.data.tags["mlflow.parentRunId"] == runs["study sweep"].info.run_id
    assert (run.info.status, run.data.params["seed"], run.data.tags["total_steps"]) == (
        "FINISHED",
        "1",
        "400",
    )
    history = client.get_metric_history(run.info.run_id, "eval/return_mean")
    expected = [(int(row["step"]), float(row["return_mean"])) for row in rows("sweep/1/eval.csv")]
    assert [(each.step, each.value) for each in history] == expected


def test_a_tracker_that_never_answers_holds_nothing_up(trained, monkeypatch):
    pytest.importorskip("mlflow")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        monkeypatch.setattr(process, "_SECONDS_TO_WAIT", 0.1)
        start = time.monotonic()
        quick_train(out="run", track="mlflow")
        assert time.monotonic() - start < 30
    assert_same_run(trained, "run")
    assert "goes on in the background" in Path("run/train.log").read_text()


def test_wandb_syncs_our_tensorboard_files():
    pytest.importorskip("wandb")
    script = f"""
import sac_cli, wandb
with wandb.init(sync_tensorboard=True):
    sac_cli.train(out="run", **{QUICK})
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, timeout=200)
    assert b"eval/return_mean" in wandb_records(".")[0]


def test_an_open_tensorboard_follows_a_resume():
    quick_train(out="run", total_steps=250)
    reader = EventAccumulator("run/tensorboard").Reload()
    train(resume="run", total_steps=500)
    assert [event.step for event in reader.Reload().Tensors("eval/return_mean")] == [200, 400, 500]


def logging(name):
    def callback(event):
        if isinstance(event, events.Started):
            event.run.log(name, 1)

    return [callback]


def tracked_id(tracker):
    return json.loads(Path("run/tracker.json").read_text())[tracker]["id"]


def test_wandb_takes_its_variables_and_later_gets_what_came_while_it_was_disabled(monkeypatch):
    pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_NAME", "night-shift")
    monkeypatch.setenv("WANDB_RUN_ID", "abc123")
    monkeypatch.setenv("WANDB_MODE", "disabled")
    quick_train(out="run", total_steps=10, track="wandb", callbacks=logging("early"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    train(resume="run", total_steps=20)
    (records,) = wandb_records("run")
    assert tracked_id("wandb") == "abc123"
    assert b"night-shift" in records and b"custom/early" in records


def test_mlflow_takes_its_experiment_any_name_and_a_deleted_run(monkeypatch):
    client = pytest.importorskip("mlflow").MlflowClient()
    experiment = client.create_experiment("ovens")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", experiment)
    quick_train(out="run", total_steps=10, track="mlflow", callbacks=logging("/../50%"))
    client.delete_run(tracked_id("mlflow"))
    train(resume="run", total_steps=20)
    (live,) = client.search_runs([experiment])
    assert live.info.status == "FINISHED"
    assert {"custom/_/_/50_", "eval/return_mean"} <= live.data.metrics.keys()
