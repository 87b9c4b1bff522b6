"""Whole training steps of sac-cli and its peers."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from racing import AVX2_ONLY, BIN, HERE, ours, race, show, start
from width import PLUS, RECIPE

from sac_cli.jit.machine import vector_lanes

PEERS = ("stable-baselines3", "sbx-rl", "rltools[mkl]", "gymnasium[mujoco]")

LARGE = {"env": "HalfCheetah-v5", "width": 256, "batch": 256, "lr": 3e-4, "round": 50}
SMALL = {"env": "Pendulum-v1", "width": 64, "batch": 100, "lr": 1e-3, "round": 150}


def against_peers(task: dict[str, Any], peers: Path) -> None:
    contenders = {
        "sac-cli sac_v2": ours(task),
        "sac-cli sac_v1": ours(task, algo="sac_v1"),
        "sac-cli backend=torch": ours(task, backend="torch"),
        "Stable-Baselines3": (peers, "sb3", task),
        "SBX": (peers, "sbx", task),
        "RLtools": (peers, "rltools", task),
    }
    show("{env}, 2x{width}, batch {batch}".format_map(task), race(contenders))


def held_to_avx2(peers: Path) -> None:
    if vector_lanes() > 8:
        print("\nWith every contender held to AVX2:")
        with patch.dict(os.environ, AVX2_ONLY):
            for task in (LARGE, SMALL):
                against_peers(task, peers)


def threads() -> None:
    """The machine's ceiling is what two threads get from products that share nothing."""
    for algo in ("sac_v2", "sac_v1", "sac_plus"):
        task, own = (PLUS, RECIPE) if algo == "sac_plus" else ({}, {"algo": algo})
        contenders = {f"threads={n}": ours(LARGE | task, **own, threads=n) for n in (2, 1)}
        show(f"Threads, {algo}, HalfCheetah-v5, on two cores", race(contenders, cores=2))
    ceiling = {f"threads={n}": (BIN / "python", "products", LARGE | {"threads": n}) for n in (2, 1)}
    show("The ceiling: products that share nothing", race(ceiling, cores=2, rounds=12))


def buffer() -> None:
    """Both fill their buffers with random actions, so they differ in nothing else."""
    for task in (LARGE, SMALL):
        contenders = {
            f"{size:,} stored": ours(task | {"warmup": size}, buffer_size=size)
            for size in (10_000, 1_000_000)
        }
        show(f"Buffer size, {task['env']}", race(contenders))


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


def install_peers(venv: Path) -> Path:
    python = venv.absolute() / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        for packages in (["torch==2.13.0"], PEERS):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python
