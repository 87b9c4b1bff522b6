"""Contenders that take turns on pinned cores, so that a drift in the machine's speed cancels."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).absolute().parent
ROOT, BIN = HERE.parent.parent, Path(sys.executable).parent
TASKS = HERE.parent / "tasks.py"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "+avx,+avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "RL_TOOLS_COMPILER": "g++ -mno-avx512f",
}
CORES = sorted(os.sched_getaffinity(0))

# A contender: its interpreter, its function in contenders.py, and its task.
Contender = tuple[Path, str, dict[str, Any]]


class Result(NamedTuple):
    step: float  # The median seconds.
    ratios: list[float]  # To the first contender, in each round.
    start_up: float


def start(command: list[Any], cores: int = 1, **options: Any) -> subprocess.Popen[str]:
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | ONE_THREAD,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES[-cores:]),
        **options,
    )


def ours(task: dict[str, Any], **settings: Any) -> Contender:
    return BIN / "python", "ours", task | {"settings": {"algo": "sac_v2"} | settings}


def race(contenders: dict[str, Contender], cores: int = 1, rounds: int = 30) -> dict[str, Result]:
    """A sixth as many rounds go before, untimed."""
    processes, start_up = {}, {}

    def one_round(name: str) -> float:
        process = processes[name]
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline()) / contenders[name][2]["round"]

    with tempfile.TemporaryDirectory() as scratch:
        for name, (python, function, task) in contenders.items():
            began = time.perf_counter()
            command = [python, HERE / "contenders.py", function, json.dumps(task)]
            processes[name] = process = start(command, cores, stdin=subprocess.PIPE, cwd=scratch)
            if not (process.stdout and process.stdout.readline()):
                sys.exit(f"{name} did not start. To see why, run: {command}")
            one_round(name)  # Some compile at their first update.
            start_up[name] = time.perf_counter() - began
        times = [{name: one_round(name) for name in processes} for _ in range(rounds * 7 // 6)]
        for process in processes.values():
            process.communicate()

    times, first, results = times[-rounds:], next(iter(contenders)), {}
    for name, (_, _, task) in contenders.items():
        step = statistics.median(each[name] for each in times)
        ratios = [each[name] / each[first] for each in times]
        results[name] = Result(step, ratios, start_up[name] - step * task["round"])
    return results


def show(title: str, results: dict[str, Result]) -> None:
    print(f"\n{title}\n{'':24}{'ms a step':>10}{'ratio':>8}{'(range)':>16}{'start-up s':>12}")
    for name, (step, ratios, start_up) in results.items():
        spread, ratio = f"({min(ratios):.2f}-{max(ratios):.2f})", statistics.median(ratios)
        print(f"{name:24}{step * 1e3:10.3f}{ratio:8.2f}{spread:>16}{start_up:12.1f}", flush=True)
