"""Kill runs at random moments, resume them, and compare each with a run that was never stopped.

python benchmarks/kills.py [RUNS_A_CASE] > benchmarks/results/kills.csv

Of every five faults, one is a kill while the resume starts up, and one is a full disk: from then on
no file of the run may grow. The last kill comes as the run ends. Linux only.
"""

import csv
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

from safetensors.numpy import load_file

from sac_cli.storage.tables import read_table

BIN, ROOT = Path(sys.executable).parent, Path(__file__).absolute().parent.parent
# Saves come so often that a good share of the kills fall inside one.
COMMON = (
    "networks=[32,32] batch_size=32 warmup_steps=200 total_steps=3000 buffer_size=700 "
    "save.every=30 log.every=10 eval.every=500 eval.episodes=1"
)
CASES = [
    "env=Pendulum-v1 buffer_size=1e6",
    "env=Hopper-v5 algo=sac_v2 threads=2",
    "env=Hopper-v5 algo=sac_plus n_step=3",
    "env=Pendulum-v1 algo=sac_plus env.num=3",
    "env=tests/goals.py:Ending algo=sac_plus",
    "env=Pendulum-v1 demos=DEMOS update_timing=overlap",
    "env=Pendulum-v1 observation.history=3 noise_correlation=0.5",
    "env=CartPole-v1",
    "env=Hopper-v5 algo=sac_plus backend=torch total_steps=1000 save.every=10",
    "env=benchmarks/tasks.py:Sized env.kwargs.observations=[16,16,3] total_steps=1e3 save.every=10",
]
FAULTS_A_RUN = 31


def start(*arguments: object) -> subprocess.Popen[bytes]:
    command, nowhere = [BIN / "sac-train", *map(str, arguments)], subprocess.DEVNULL
    return subprocess.Popen(command, stdout=nowhere, stderr=nowhere, cwd=ROOT)


def contents(run: Path) -> object:
    """Both checkpoints, and both tables without their clocks."""
    weights = [
        {name: values.tobytes() for name, values in load_file(path).items()}
        for path in sorted(run.glob("checkpoints/[bl]*st.safetensors"))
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


def with_faults(
    settings: list[str], run: Path, steps: list[int], moments: random.Random
) -> Counter[str]:
    """Counts only those that ended a live process."""
    counts, resume = Counter[str](), [f"resume={run}", "trust=true"]
    start_up = 0.0
    for number, step in enumerate(steps):
        before, started = attempts(run), time.monotonic()
        process = start(*resume) if number else start(*settings, f"out={run}")
        if number % 5 == 2:
            time.sleep(moments.uniform(0.5, 1) * start_up)  # Its first half only imports.
        else:
            while process.poll() is None and attempts(run) <= before:
                time.sleep(0.005)
            start_up = time.monotonic() - started
            while process.poll() is None and step_of(run) < step:
                time.sleep(0.005)
            time.sleep(moments.uniform(0, 0.03))
        if number % 5 == 4 and process.poll() is None:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (moments.randrange(20_000),) * 2)
            counts["full_disks"] += process.wait() == 1
            continue
        killed_at = time.time()
        process.kill()
        counts["kills"] += process.wait() < 0
        partial = run.rglob(".*.partial")
        counts["kills_inside_a_write"] += any(killed_at - p.stat().st_mtime < 0.5 for p in partial)
    start(*resume).wait()
    return counts


def record_demonstrations(folder: Path) -> None:
    (folder / "rest.py").write_text("def control(_): return 0.1")
    arguments = "env=Pendulum-v1", "controller=rest.py:control", "episodes=2", "record=demos"
    subprocess.run([BIN / "sac-eval", *arguments], cwd=folder, check=True, capture_output=True)


def main(runs_a_case: int = 5) -> None:
    table, counted = (
        csv.writer(sys.stdout, lineterminator="\n"),
        ["kills", "kills_inside_a_write", "full_disks"],
    )
    table.writerow(["settings", "seed", *counted, "identical"])
    for seed, case in product(range(runs_a_case), CASES):
        with tempfile.TemporaryDirectory() as scratch:
            whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
            if "DEMOS" in case:
                record_demonstrations(Path(scratch))
            settings = f"{COMMON} {case} seed={seed}".replace("DEMOS", f"{scratch}/demos").split()
            assert start(*settings, f"out={whole}").wait() == 0
            moments, last = random.Random(f"{seed} {case}"), int(step_of(whole))
            steps = [0, *sorted(moments.sample(range(last * 9 // 10), FAULTS_A_RUN - 2)), last]
            counts = with_faults(settings, broken, steps, moments)
            table.writerow(
                [case, seed, *(counts[k] for k in counted), contents(whole) == contents(broken)]
            )
            sys.stdout.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
