"""Whole commands: starting, sweeps, reports on many runs, and what takes a trained run."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path

import numpy as np
from racing import BIN

from sac_cli.storage.directory import RunDirectory


def in_scratch(part: Callable[[Path], None]) -> Callable[[], None]:
    @wraps(part)
    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))

    return run


def seconds(program: str, *arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([BIN / program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


@in_scratch
def sweep(scratch: Path) -> None:
    """Side by side both before and after, to cancel a drift in the machine's speed."""
    times = [
        seconds(
            "sac-train",
            "-m",
            "env=Pendulum-v1",
            "seed=range(4)",
            f"jobs={jobs}",
            f"out={scratch / name}",
        )
        for jobs, name in ((2, "before"), (1, "serial"), (2, "after"))
    ]
    print(
        f"Four Pendulum jobs: {times[1]:.0f} s in turn, {times[0]:.0f} and {times[2]:.0f} s "
        f"two at a time: {times[1] / times[0]:.2f}x and {times[1] / times[2]:.2f}x"
    )


@in_scratch
def start_up(scratch: Path) -> None:
    """Until the first evaluation is shown, which is of one step, after one update."""

    def until_it_has_learned(number: int) -> float:
        settings = "warmup_steps=0 eval.every=1 eval.episodes=1 env.max_episode_steps=1"
        command = [BIN / "sac-train", *settings.split(), f"out={scratch / str(number)}"]
        env, began = os.environ | {"NUMBA_CACHE_DIR": str(scratch)}, time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as run:
            next(line for line in run.stdout or () if "evaluation return" in line)
            run.kill()
            return time.perf_counter() - began

    cold, *warm = map(until_it_has_learned, range(6))
    helped = statistics.median(seconds("sac-train", "--help") for _ in range(5))
    print(f"\nThe first step: {statistics.median(warm):.2f} s, or {cold:.1f} s with an empty cache")
    print(f"--help: {helped:.2f} s")


@in_scratch
def commands(scratch: Path) -> None:
    for networks in ("small", "[1024,1024]"):
        run, short = scratch / str(len(networks)), ("total_steps=20", "eval.episodes=0")
        seconds("sac-train", f"networks={networks}", *short, f"out={run}")
        times = {
            "sac-eval": seconds("sac-eval", f"checkpoint={run}"),
            "load_policy": seconds("python", "-c", f"import sac_cli as s; s.load_policy('{run}')"),
            "ONNX": seconds("sac-export", f"checkpoint={run}", f"out={run}/policy.onnx"),
            "C": seconds("sac-export", f"checkpoint={run}", f"out={run}/policy.c"),
        }
        print(f"networks={networks}:", ", ".join(f"{k} {v:.2f} s" for k, v in times.items()))


@in_scratch
def report(scratch: Path) -> None:
    """Copies of a real run with other settings, five seeds each, and curves of 100 evaluations."""
    source, random = RunDirectory(scratch / "source"), np.random.default_rng(0)
    seconds("sac-train", "total_steps=1200", f"out={source.path}")
    config, summary = source.read_config(), source.read_summary()
    for count in (100, 1000):
        for index in range(count):
            run = RunDirectory(scratch / str(count) / str(index))
            run.path.mkdir(parents=True)
            shutil.copy(source.metrics, run.metrics)
            run.write_config(replace(config, seed=index % 5, lr=(index // 5 + 1) / 10_000))
            curve = np.cumsum(random.normal(10, 30, 100)).tolist()
            run.write_summary(summary | {"final_return": curve[-1]})
            lines = [f"{k * 1000},{value},{k}" for k, value in enumerate(curve, start=1)]
            run.evaluations.write_text("\n".join(["step,return_mean,seconds", *lines, ""]))
        times = [seconds("sac-report", f"runs={scratch / str(count)}") for _ in range(3)]
        print(f"A report on {count:,} runs: {statistics.median(times):.1f} s")
