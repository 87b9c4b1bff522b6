"""What Windows, a cluster's file system or a container does differently, simulated."""

import errno
import itertools
import os
import shutil
import stat
import subprocess
from pathlib import Path

import platformdirs
import pytest

from sac_cli import RunError, UsageError, atomic, train
from sac_cli.hydra_app.overrides import command
from sac_cli.storage.directory import exclusive
from tests.helpers import BIN, assert_same_run, quick_arguments, quick_train, rows, sh


def refuse(monkeypatch, method, when):
    """As Windows does while another program has the file open."""
    original = getattr(Path, method)

    def refusing(path, *arguments, **options):
        if when(path, *arguments):
            raise PermissionError(errno.EACCES, "Access is denied")
        return original(path, *arguments, **options)

    monkeypatch.setattr(Path, method, refusing)


def test_a_scanner_that_looks_at_every_file_changes_nothing(monkeypatch):
    settings, tries = {"save.every": 100, "buffer_size": 100}, itertools.count()
    quick_train(out="whole", **settings)
    refuse(monkeypatch, "replace", lambda *_: next(tries) % 2)
    refuse(monkeypatch, "unlink", lambda path: path.name.startswith("replay-"))
    quick_train(out="run", **settings)
    assert_same_run("whole", "run")


def test_a_file_that_stays_open_is_named(monkeypatch):
    monkeypatch.setattr(atomic, "_SECONDS_FOR_A_SCANNER", 0.1)
    refuse(monkeypatch, "replace", lambda _, target: target.name == "best.safetensors")
    with pytest.raises(RunError, match=r"another program has best\.safetensors open"):
        quick_train(out="run")


def test_a_table_that_is_open_from_a_resume_to_the_end_loses_no_row(trained, monkeypatch):
    quick_train(out="run", total_steps=250)
    monkeypatch.setattr(atomic, "_SECONDS_FOR_A_SCANNER", 0)
    refuse(monkeypatch, "replace", lambda _, target: target.name == "metrics.csv")
    refuse(monkeypatch, "open", lambda path, *how: path.name == "metrics.csv" and "ab" in how)
    assert train(resume="run", total_steps=500)["status"] == "finished"
    assert rows("run/metrics.whole.csv") == rows(trained / "metrics.csv")
    assert "all its rows are in metrics.whole.csv" in Path("run/train.log").read_text()


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*flock")
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_a_directory_still_has_one_holder(monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    quick_train(out="run", total_steps=5)
    with exclusive(Path("run").absolute()), pytest.raises(UsageError, match=r"in use.*delete"):
        train(resume="run", total_steps=10)
    assert train(resume="run", total_steps=10)["steps"] == 10


def test_a_printed_command_can_be_pasted_into_this_platforms_shell(trained):
    percent = "%" if os.name == "posix" else ""  # Wine's cmd.exe misreads its quoting.
    shutil.copytree(trained, run := f"l'été & $x (100{percent})")
    line = command("sac-eval", {"checkpoint": run, "episodes": 1})
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    assert b"eturn" in subprocess.check_output(line, shell=True, env=env)


@pytest.mark.draws
def test_a_home_that_cannot_be_written_is_no_obstacle(trained):
    """It is a file, since permissions do not hold for root."""
    Path("home").touch()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MPL"))}
    env |= {"HOME": str(Path("home").absolute()), "NUMBA_CACHE_DIR": str(user_cache())}
    sh("sac-train", *quick_arguments(), "out=run", env=env)
    assert Path("run/curves.png").exists()


@pytest.mark.posix
def test_a_user_without_a_home_can_train(monkeypatch):
    """As a container's user who is not in /etc/passwd."""
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    script = (
        "import pwd; pwd.getpwuid = {}.__getitem__\n"
        "from sac_cli import load_policy, train\n"
        "train(total_steps=5, out='run', eval={'episodes': 1}), load_policy('run')"
    )
    sh("python", "-c", script)
    assert [path.name for path in Path().iterdir()] == ["run"]


@pytest.mark.posix
def test_a_file_system_that_cannot_sync_a_directory_is_no_obstacle(trained, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    quick_train(out="run")
    assert_same_run(trained, "run")


def test_a_film_that_cannot_take_its_place_gets_a_message(trained):
    Path("taken.gif").mkdir()
    arguments = f"checkpoint={trained}", "env.max_episode_steps=2", "video=taken.gif"
    assert "Choose another video=" in sh("sac-eval", *arguments, status=2).stderr


def user_cache():
    return os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("sac-cli")
