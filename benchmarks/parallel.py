"""Sweeps on several cores, copies of a slow simulator, reports on many runs, and a run's extras.

python benchmarks/parallel.py [sweep] [copies] [report] [extras]
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from sac_cli.storage.directory import RunDirectory

BIN = Path(sys.executable).parent
SLOW = f"env={Path(__file__).absolute().parent.parent / 'tests' / 'toys.py'}:Slider"


def seconds(program: str, *arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([BIN / program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def sweep(scratch: Path) -> None:
    """Side by side both before and after, to cancel a drift in the machine's speed."""
    times = [
        seconds(
            "sac-train",
            "-m",
            "env=Pendulum-v1",
            "seed=range(8)",
            f"jobs={jobs}",
            f"out={scratch / name}",
        )
        for jobs, name in ((2, "before"), (1, "serial"), (2, "after"))
    ]
    print(
        f"Eight Pendulum jobs: {times[1]:.0f} s in turn, {times[0]:.0f} and {times[2]:.0f} s "
        f"two at a time: {times[1] / times[0]:.2f}x and {times[1] / times[2]:.2f}x"
    )


def copies(scratch: Path) -> None:
    def speed(number: int, out: Path) -> float:
        settings = "env.kwargs.wait=0.005 total_steps=800 eval.episodes=0 networks=small"
        seconds("sac-train", SLOW, *settings.split(), f"env.num={number}", f"out={out}")
        return float(json.loads((out / "summary.json").read_text())["steps_per_second"])

    ratios = [speed(4, scratch / f"four{k}") / speed(1, scratch / f"one{k}") for k in range(3)]
    print("Four copies that wait 5 ms a step collect", ", ".join(f"{r:.2f}x" for r in ratios))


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


def extras(scratch: Path) -> None:
    """What TensorBoard events and curves.png cost the quickest run that we have."""
    from sac_cli.storage.tables import read_table
    from sac_cli.storage.tensorboard import EventFile

    run = RunDirectory(scratch)
    whole = seconds("sac-train", "env=Pendulum-v1", f"out={scratch}")
    metrics, events = read_table(run.metrics), EventFile(run.tensorboard, {})
    row = {name: values[-1] for name, values in metrics.items()}
    began = time.perf_counter()
    for _ in range(100):
        events.append("train", row)
    share = (time.perf_counter() - began) / 100 / (1000 / row["steps_per_second"])
    began = time.perf_counter()
    from sac_cli.reports.plots import draw_run

    draw_run(run)
    drawing = time.perf_counter() - began
    print(f"TensorBoard: {share:.2%} of the steps' time")
    print(f"curves.png: none of it, and {drawing:.1f} s after them, in a process of {whole:.1f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("sweep", "copies", "report", "extras"):
        with tempfile.TemporaryDirectory() as folder:
            globals()[part](Path(folder))
