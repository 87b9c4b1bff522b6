"""What a step of `sac_plus` costs on each MuJoCo task, beside `sac_v2`'s and SBX's."""

import csv
from pathlib import Path

from racing import HERE, ours, race, show
from width import PLUS, RECIPE

PAPERS = {"width": 256, "batch": 256, "lr": 3e-4, "round": 25}
# The algorithms of SBX that are timed on each task, with its own defaults.
TASKS = {
    "HalfCheetah-v4": ["SAC"],
    "Hopper-v4": ["SAC"],
    "Walker2d-v4": ["SAC"],
    "Ant-v4": ["SAC"],
    "Humanoid-v4": ["SAC", "TQC", "CrossQ"],
}


def recipe(peers: Path) -> None:
    """It leaves the times where `learning.py` turns published steps into minutes."""
    rows = [("env", "contender", "milliseconds")]
    for env, algorithms in TASKS.items():
        task = PAPERS | {"env": env}
        contenders = {"sac_v2": ours(task), "sac_plus": ours(task | PLUS | {"lr": 1e-3}, **RECIPE)}
        for name in algorithms:
            contenders[f"SBX {name}"] = peers, "sbx_defaults", task | {"algorithm": name}
        show(env, results := race(contenders, rounds=12))
        rows += [(env, name, f"{result.step * 1e3:.3g}") for name, result in results.items()]
    with (HERE.parent / "results" / "step_costs.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
