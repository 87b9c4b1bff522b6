import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT, quick_arguments, sh, summary

SECRET = "hunter2-0f9e"
KEY = "env.kwargs.key=user:${oc.env:TOKEN}"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    )
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("TOKEN", SECRET)
    shutil.copy(ROOT / "tests" / "habits.py", "plant.py")
    return tmp_path


def holding(text, pattern="*"):
    files = filter(Path.is_file, Path().rglob(pattern))
    return [file.as_posix() for file in files if text.encode() in file.read_bytes()]


def test_a_variable_is_stored_as_its_reference_and_resolved_only_when_asked(home):
    Path("refuse").touch()
    quick = quick_arguments(env="plant.py:Login")
    sh("sac-train", "-m", *quick, KEY, "env.kwargs.model=${env.kwargs.key}", "out=bad", status=1)
    stdout = sh("sac-train", "-m", *quick, KEY, "out=s", status=1).stdout
    assert "user:${oc.env:TOKEN} has expired" in stdout
    Path("refuse").unlink()
    for command in (
        "sac-train resume=s",
        "sac-train resume=s/0",
        "sac-eval checkpoint=s/0",
        "sac-train init=s/0",
    ):
        assert "trust=true" in sh(*command.split(), "env=plant.py:Login", status=2).stderr
    sh("sac-train", "resume=s", "trust=true")
    assert summary("s/0")["status"] == "finished"
    sh("sac-eval", "checkpoint=s/0", "trust=true")
    sh("sac-eval", "checkpoint=s/0", "env=plant.py:Login", KEY)
    sh("sac-report", "runs=.")
    assert holding(SECRET) == [] and "s/0/config.yaml" in holding("${oc.env:TOKEN}")


def test_onnxruntimes_telemetry_is_off_before_it_loads(trained, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = (
        "import os, sys\n"
        "def hook(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime':\n"
        "        print(os.environ.get('ORT_DISABLE_TELEMETRY'), flush=True), os._exit(0)\n"
        "sys.addaudithook(hook)\n"
        "from sac_cli.cli.export import main; main()"
    )
    assert sh("python", "-c", script, f"checkpoint={trained}").stdout == "1\n"


def test_trust_is_never_read_from_a_file():
    Path("my.yaml").write_text("trust: true")
    assert "only on the command line" in sh("sac-train", "config=my.yaml", status=2).stderr


def test_files_that_are_passed_on_hold_no_home_directory(home):
    task = *quick_arguments(env="plant.py:Login"), KEY, f"env.kwargs.model={home}/plant.py"
    sh("sac-train", *task, "out=runs/first")
    sh("sac-train", *task, "init=runs/first", "out=runs/second")
    Path("refuse").touch()
    sh("sac-train", *task, "seed=1", "out=runs/failed", status=1)
    sh("sac-export", "checkpoint=runs/second")
    assert str(home) not in sh("sac-report", f"runs={home}/runs", "json=true").stdout
    for pattern in ("checkpoints/*", "*.onnx", "report.*"):
        assert list(Path().rglob(pattern)) and holding(str(home), pattern) == []
    sh("sac-eval", "checkpoint=runs/second", "trust=true")
