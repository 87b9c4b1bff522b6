"""Memory, disk, save time and resume time with Humanoid-v4's transitions, the largest here.

    python benchmarks/saves.py

The buffer is filled with random numbers of Humanoid's sizes, in episodes that time out after 1,000
steps. Saving, resuming and the training steps that they are compared with are the real ones.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from sac_cli.envs.adapter import Outcome
from sac_cli.hydra_app.layers import compose
from sac_cli.runs.run import Run
from sac_cli.storage.directory import RunDirectory


def megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def build(size: int, path: Path, resources: ExitStack) -> Run:
    settings = {"env": "Humanoid-v4", "buffer_size": size, "total_steps": 10**7, "eval.episodes": 0}
    return Run(
        compose(settings | {"warmup_steps": size * 12 // 10}),
        RunDirectory(path),
        None,
        [],
        resources,
    )


def fill_and_save(size: int, path: Path) -> None:
    with ExitStack() as resources:
        run = build(size, path, resources)
        run._begin()
        trainer, random = run._trainer, np.random.default_rng(0)
        observations, action = random.random((1001, 1, 376)), np.zeros((1, 17), "f4")
        memory, saves = {0: megabytes()}, []
        while trainer.step < run.config.warmup_steps:
            for k in range(1000):
                outcome = Outcome(observations[k + 1, 0], 1.0, False, k == 999, None)
                trainer.buffer.add(observations[k], action, [outcome])
            memory[trainer.step] = megabytes()
            if trainer.step % run.config.save.every == 0:
                began = time.perf_counter()
                run._save()
                saves.append(time.perf_counter() - began)
        run._save()
        disk = sum(file.stat().st_size for file in path.rglob("*")) / 1e6
        began = time.perf_counter()
        for _ in range(300):
            trainer.collect()
            trainer.learn(trainer.owed)
        between_saves = (time.perf_counter() - began) / 300 * run.config.save.every
    marks = {"empty": 0, "half full": size // 2, "full": size, "a fifth later": max(memory)}
    print("  memory, MB:", ", ".join(f"{name} {memory[at]:,.0f}" for name, at in marks.items()))
    print(f"  disk: {disk:,.0f} MB")
    print(
        f"  a save of {run.config.save.every:,} new transitions: median {np.median(saves):.2f} s, "
        f"longest {max(saves):.2f} s, or {max(saves) / between_saves:.2%} of their time"
    )


def resume(size: int, path: Path) -> None:
    began = time.perf_counter()
    with ExitStack() as resources:
        run = build(size, path, resources)
        run._trainer.return_to_saved_episodes()
        print(f"  resume: {time.perf_counter() - began:.1f} s, {megabytes():,.0f} MB")


if __name__ == "__main__" and len(sys.argv) > 1:
    globals()[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]))
elif __name__ == "__main__":
    for transitions in (100_000, 1_000_000):
        print(f"{transitions:,} transitions", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            for stage in ("fill_and_save", "resume"):  # Each in a fresh process, for its memory.
                command = [
                    sys.executable,
                    "-W",
                    "ignore",
                    __file__,
                    stage,
                    str(transitions),
                    scratch,
                ]
                subprocess.run(command, check=True)
