"""Our own time in a call of a loaded policy, and in a step of an evaluation."""

import statistics
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from racing import TASKS

from sac_cli import load_policy, train
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.tables import read_table


def microseconds(call: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(call, number=500, repeat=15)) / 500 * 1e6


def acting() -> None:
    """With Pendulum's sizes. The environment only hands back an array, and that is counted too."""
    ones = np.ones(64, np.float32)
    print(f"\nAdding two short NumPy arrays: {microseconds(lambda: ones + ones):.2f} us")
    for algo in ("sac_v1", "sac_plus"):
        with tempfile.TemporaryDirectory() as out:
            train(
                f"{TASKS}:Sized",
                algo=algo,
                networks=[64, 64],
                total_steps=15,
                eval={"every": 1, "episodes": 10},
                out=out,
                **{"env.kwargs": {"observations": 3, "actions": 1}},
            )
            policy, ends = load_policy(out), read_table(RunDirectory(Path(out)).evaluations)
        step = np.median(np.diff(ends["seconds"])) / 2000 * 1e6
        call = microseconds(partial(policy, ones[:3]))
        print(f"{algo}: a loaded 2x64 policy {call:.1f} us, a step of an evaluation {step:.1f} us")
