"""The installed commands from training to export, on any platform: python tour.py FOLDER

Output is piped, and the paths have spaces and accents.
"""

import json
import os
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil
from safetensors.numpy import load_file

os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
QUICK = ["networks=[16,16]", "batch_size=16", "warmup_steps=100", "log.every=50", "eval.episodes=1"]
TASK = """
import os, signal, time
import gymnasium as gym

def make(wait=0.0):
    def pass_time(reward):
        if os.path.exists("ctrl-c"):  # Without a console, no other process can send it.
            os.remove("ctrl-c")
            signal.raise_signal(signal.SIGINT)
        time.sleep(wait)
        return reward

    return gym.wrappers.TransformReward(gym.make("Pendulum-v1"), pass_time)
"""


def start(*command: str, shell: bool = False) -> subprocess.Popen[str]:
    print(">", *command, flush=True)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    given = " ".join(command) if shell else command
    return subprocess.Popen(given, shell=shell, **pipes, text=True, errors="replace")


def finish(process: subprocess.Popen[str], status: int = 0) -> str:
    output = process.communicate()[0]
    assert process.returncode == status, f"Status {process.returncode}:\n{output}"
    return output


def paste(output: str, more: str = "") -> str:
    """Run its last line in the platform's shell."""
    return finish(start(output.splitlines()[-1], more, shell=True))


def held_as_by_excel(path: str) -> IO[str]:
    """On Windows, others may then only read it."""
    if os.name != "nt":
        return Path(path).open()
    import _winapi
    import msvcrt

    handle = _winapi.CreateFile(path, _winapi.GENERIC_READ, 1, 0, _winapi.OPEN_EXISTING, 0, 0)
    return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY))


def kill_the_sweep(pid: int) -> None:
    """But not its jobs. On Windows the command is a stub that starts Python."""
    for each in (process := psutil.Process(pid), *process.children(recursive=True))[::-1]:
        with suppress(psutil.NoSuchProcess):
            if "sac_cli.cli.job" not in each.cmdline():
                each.kill()


def await_rows(run: str, process: subprocess.Popen[str]) -> None:
    table = Path(run, "metrics.csv")
    while not table.exists() or table.read_bytes().count(b"\n") < 4:
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.05)


def outcome(run: str) -> object:
    weights = load_file(Path(run, "checkpoints", "last.safetensors"))
    rows = [line.split(",")[:-2] for line in Path(run, "metrics.csv").read_text().splitlines()]
    return {name: values.tobytes() for name, values in weights.items()}, rows


def main() -> None:
    (folder := Path(sys.argv[1], "données de l'été")).mkdir(parents=True)
    os.chdir(folder)
    Path("ma tâche.py").write_text(TASK)
    task = "env=ma tâche.py:make", "total_steps=1000", *QUICK
    paste(finish(start("sac-train", *task, "out=à & b")), "episodes=1")

    process = start("sac-train", *task, "env.kwargs.wait=0.005", "out=arrêté")
    await_rows("arrêté", process)
    Path("ctrl-c").touch()
    output = finish(process, 130)
    with held_as_by_excel("arrêté/metrics.csv"):
        output = paste(output)
    if os.name == "nt":
        assert "metrics.whole.csv" in output, output
        Path("arrêté/metrics.whole.csv").replace("arrêté/metrics.csv")
    assert outcome("arrêté") == outcome("à & b")

    process = start("sac-train", "-m", *task, "env.kwargs.wait=0.005", "seed=0,1", "out=grille é")
    await_rows("grille é/0", process)
    kill_the_sweep(process.pid)
    summary = Path("grille é/0/summary.json")
    while json.loads(summary.read_bytes())["status"] == "running":
        time.sleep(0.5)
    time.sleep(5)
    assert "final return" in finish(start("sac-train", "resume=grille é", "trust=true"))
    assert outcome("grille é/0") == outcome("à & b")

    finish(start("sac-train", *task, "env.num=2", "algo=sac_plus", "out=copies"))
    finish(start("sac-report", "runs=grille é"))
    assert Path("grille é/report.html").stat().st_size > 10_000
    for name in ("policy.c", "policy.onnx"):
        finish(start("sac-export", "checkpoint=à & b", f"out=à & b/{name}"))
    print("The tour has passed.")


if __name__ == "__main__":
    main()
