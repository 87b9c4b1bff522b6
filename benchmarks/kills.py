"""Kill runs at random moments, resume them, and compare each with a run that was never stopped.

python benchmarks/kills.py > benchmarks/results/kills.csv
"""

import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from safetensors.numpy import load_file

from sac_cli.storage.tables import read_table

TRAIN = Path(sys.executable).parent / "sac-train"
COMMON = "networks=small batch_size=64 warmup_steps=200 log.every=20 eval.every=500 eval.episodes=1"
# Saves come so often that a good share of the kills fall inside one.
CASES = [
    "env=Pendulum-v1 total_steps=3000 save.every=25",
    "env=Pendulum-v1 total_steps=3000 save.every=25 buffer_size=400 algo=sac_v2 env.num=2",
    "env=Hopper-v5 total_steps=3000 save.every=25",
    "env=Hopper-v5 total_steps=3000 save.every=25 buffer_size=400 threads=2",
    "env=Hopper-v5 total_steps=1000 save.every=10 buffer_size=400 backend=torch",
]
RUNS_A_CASE, KILLS_A_RUN = 2, 10


def start(*arguments: object) -> subprocess.Popen[bytes]:
    return subprocess.Popen([TRAIN, *map(str, arguments)], stdout=subprocess.DEVNULL)


def contents(run: Path) -> object:
    """Both checkpoints, and both tables without their clocks."""
    weights = [
        {name: values.tobytes() for name, values in load_file(path).items()}
        for path in sorted(run.glob("checkpoints/*.safetensors"))
    ]
    tables = [
        {
            name: repr(values)
            for name, values in read_table(run / table).items()
            if "second" not in name
        }
        for table in ("metrics.csv", "eval.csv")
    ]
    return weights, tables


def attempts(run: Path) -> int:
    log = run / "train.log"
    return log.read_text().count("Backend:") if log.exists() else 0


def step_of(run: Path) -> float:
    return max(read_table(run / "metrics.csv", last=1).get("step", []), default=0)


def with_kills(
    settings: list[str], run: Path, steps: list[int], moments: random.Random
) -> tuple[int, int]:
    """Returns the kills that hit a live process, and how many left a file half written."""
    kills = in_writes = 0
    for attempt, step in enumerate(steps):
        process = start(f"resume={run}") if attempt else start(*settings, f"out={run}")
        while process.poll() is None and (attempts(run) <= attempt or step_of(run) < step):
            time.sleep(0.005)
        time.sleep(moments.uniform(0, 0.03))
        killed_at = time.time()
        process.kill()
        kills += process.wait() < 0
        in_writes += any(killed_at - p.stat().st_mtime < 0.5 for p in run.rglob(".*.partial"))
    start(f"resume={run}").wait()
    return kills, in_writes


def main() -> None:
    table, moments = csv.writer(sys.stdout, lineterminator="\n"), random.Random(0)
    table.writerow(["settings", "seed", "kills", "kills_inside_a_write", "identical"])
    for case in CASES:
        total = int(case.partition("total_steps=")[2].split()[0])
        for seed in range(RUNS_A_CASE):
            with tempfile.TemporaryDirectory() as scratch:
                whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
                settings = [*COMMON.split(), *case.split(), f"seed={seed}"]
                start(*settings, f"out={whole}").wait()
                steps = [0, *sorted(moments.sample(range(total * 9 // 10), KILLS_A_RUN - 1))]
                counts = with_kills(settings, broken, steps, moments)
                table.writerow([case, seed, *counts, contents(whole) == contents(broken)])
                sys.stdout.flush()


if __name__ == "__main__":
    main()
