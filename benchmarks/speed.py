"""Whole training steps of sac-cli and its peers, interleaved on one pinned core. Linux only.

    python benchmarks/speed.py [PART ...] [--peers VENV]

The peers are installed from PyPI into a virtual environment of their own on first use.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
PEERS = ("stable-baselines3", "sbx-rl", "rltools[mkl]", "gymnasium[mujoco]")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
CORES = sorted(os.sched_getaffinity(0))

LARGE = {"env": "HalfCheetah-v5", "width": 256, "batch": 256, "lr": 3e-4, "round": 50}
SMALL = {"env": "Pendulum-v1", "width": 64, "batch": 100, "lr": 1e-3, "round": 150}
UNTIMED_ROUNDS, ROUNDS = 5, 30

# A contender: its interpreter, its function in contenders.py, and its task.
Contender = tuple[Path, str, dict[str, Any]]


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


def race(title: str, contenders: dict[str, Contender], cores: int = 1) -> None:
    """Ratios are to the first contender, each the median over rounds that ran back to back."""
    processes, start_up = {}, {}

    def one_round(name: str) -> float:
        process = processes[name]
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline()) / contenders[name][2]["round"]

    with tempfile.TemporaryDirectory() as scratch:
        for name, (python, function, task) in contenders.items():
            began = time.perf_counter()
            command = [python, HERE.absolute() / "contenders.py", function, json.dumps(task)]
            processes[name] = process = start(command, cores, stdin=subprocess.PIPE, cwd=scratch)
            if not (process.stdout and process.stdout.readline()):
                sys.exit(f"{name} did not start. To see why, run: {command}")
            first_round = one_round(name)  # Some compile at their first update.
            start_up[name] = (time.perf_counter() - began, first_round)
        rounds = [
            {name: one_round(name) for name in processes} for _ in range(UNTIMED_ROUNDS + ROUNDS)
        ]
        for process in processes.values():
            process.communicate()

    rounds, first = rounds[UNTIMED_ROUNDS:], next(iter(contenders))
    print(f"\n{title}\n{'':24}{'ms a step':>10}{'ratio':>8}{'(range)':>16}{'start-up s':>12}")
    for name, (_, _, task) in contenders.items():
        step = statistics.median(times[name] for times in rounds)
        ratios = [times[name] / times[first] for times in rounds]
        spread = f"({min(ratios):.2f}-{max(ratios):.2f})"
        before = start_up[name][0] - step * task["round"]
        ratio = statistics.median(ratios)
        print(f"{name:24}{step * 1e3:10.3f}{ratio:8.2f}{spread:>16}{before:12.1f}", flush=True)


def against_peers(task: dict[str, Any], peers: Path) -> None:
    race(
        "{env}, 2x{width}, batch {batch}".format_map(task),
        {
            "sac-cli sac_v2": ours(task),
            "sac-cli sac_v1": ours(task, algo="sac_v1"),
            "sac-cli backend=torch": ours(task, backend="torch"),
            "Stable-Baselines3": (peers, "sb3", task),
            "SBX": (peers, "sbx", task),
            "RLtools": (peers, "rltools", task),
        },
    )


def recipe() -> None:
    plus = ours(LARGE | {"width": 128, "batch": 128, "lr": 1e-3}, algo="sac_plus")
    race("sac_plus, HalfCheetah-v5", {"sac_v2": ours(LARGE | {"lr": 1e-3}), "sac_plus": plus})


def threads() -> None:
    for algo in ("sac_v2", "sac_v1"):
        contenders = {f"threads={n}": ours(LARGE, algo=algo, threads=n) for n in (2, 1)}
        race(f"Threads, {algo}, HalfCheetah-v5, on two cores", contenders, cores=2)


def buffer() -> None:
    """Both fill their buffers with random actions, so they differ in nothing else."""
    for task in (LARGE, SMALL):
        contenders = {
            f"{size:,} stored": ours(task | {"warmup": size}, buffer_size=size)
            for size in (10_000, 1_000_000)
        }
        race(f"Buffer size, {task['env']}", contenders)


def solve(peers: Path) -> None:
    """SBX gets our preset's networks, a smaller batch, and only the 10,000 steps it needs."""
    print("\nPendulum-v1, whole process: seconds, and the return on reset seeds 0 to 49")
    for seed in range(3):
        with tempfile.TemporaryDirectory() as out:
            began = time.time()
            start(
                [BIN / "sac-train", "env=Pendulum-v1", f"seed={seed}", f"out={out}"]
            ).communicate()
            our_seconds = time.time() - began
            last = f"checkpoint={out}/checkpoints/last.safetensors"
            score = start([BIN / "sac-eval", last, "episodes=50", "json=true"]).communicate()[0]
        task = json.dumps(SMALL | {"steps": 10_000, "seed": seed})
        began = time.time()
        sbx = json.loads(
            start([peers, HERE / "contenders.py", "sbx_solves", task]).communicate()[0]
        )
        sbx_seconds = sbx["finished"] - began
        print(
            f"seed {seed}: sac-cli {our_seconds:.1f} s ({json.loads(score)['return_mean']:.1f}), "
            f"SBX {sbx_seconds:.1f} s ({sbx['return']:.1f}), share {our_seconds / sbx_seconds:.2f}",
            flush=True,
        )


def floor() -> None:
    """The dense products of a 2x256 update at this machine's BLAS rate, beside our whole step."""
    contenders = {
        "sac-cli sac_v2": ours(LARGE),
        "16 dense products": (BIN / "python", "products", LARGE),
    }
    race("The floor of a dense update, HalfCheetah-v5", contenders)


def install_peers(venv: Path) -> Path:
    python = venv.absolute() / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        for packages in (["torch==2.13.0"], PEERS):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def main() -> None:
    parts = {
        "large": lambda: against_peers(LARGE, install_peers(options.peers)),
        "small": lambda: against_peers(SMALL, install_peers(options.peers)),
        "solve": lambda: solve(install_peers(options.peers)),
        "recipe": recipe,
        "threads": threads,
        "buffer": buffer,
        "floor": floor,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--peers", type=Path, default=HERE / ".venv")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
