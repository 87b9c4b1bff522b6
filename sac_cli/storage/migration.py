"""Reading what earlier releases stored. Nothing else knows their formats.

Format 1 had no `critic` and `normalise` settings. Format 2 had no `eval.seed`, checksums or marks
for episodes cut off, kept its text unescaped and its observations as they came.
"""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from sac_cli.config.references import each_text, escape
from sac_cli.config.schema import Settings, flatten
from sac_cli.state import State, Weights

_ADDED_SETTINGS: Settings = {
    "critic.bins": None,
    "critic.layer_norm": False,
    "normalise.observations": False,
    "normalise.rewards": False,
    "eval.seed": None,  # Each seed had start states of its own.
}


def is_old(stored_settings: Any) -> bool:
    """A config.yaml carries no version, so it is told by what it lacks."""
    return "eval.seed" not in flatten(stored_settings)


def settings(stored: Any) -> Settings:
    if not is_old(stored):
        return flatten(stored)
    return _ADDED_SETTINGS | dict(each_text(flatten(stored), escape))


def weights(old: Weights) -> Weights:
    if "observation.mean" not in old:
        return old
    return {"observation.mean_remainder": np.zeros_like(old["observation.mean"])} | old


def summary(old: dict[str, Any], log: Path) -> dict[str, Any]:
    """Only the log said that episodes were cut off, and not which."""
    cut_off = log.is_file() and b"evaluation cut episodes off" in log.read_bytes()
    return {"final_cut_off": cut_off, "best_cut_off": cut_off} | old


def evaluations(rows: list[list[str]]) -> list[list[str]]:
    """eval.csv, with its header first."""
    if not rows or "cut_off" in rows[0] or "return_mean" not in rows[0]:
        return rows
    if "seconds" not in rows[0]:
        raise csv.Error("it has no seconds")
    at = rows[0].index("seconds") + 1
    return [[*row[:at], "" if index else "cut_off", *row[at:]] for index, row in enumerate(rows)]


def save(state: State) -> State:
    loop, trainer = state["loop"], state["loop"]["trainer"]
    best, last = loop.pop("best"), loop.pop("last_return")
    if best:
        best |= {"weights": weights(best["weights"]), "cut_off": False}
    last = {} if last is None else {"return": last, "cut_off": False}
    loop["evaluator"] = {"due_at": loop.pop("evaluated_at"), "best": best, "last": last}
    loop["evaluator"]["waiting"] = {}
    loop["recent"] = [{"total_reward": total, "length": None} for total in loop["recent"]]
    for episode in trainer["collector"].get("episodes", {}).values():
        episode |= {"ended": False, "before": np.zeros(0, np.uint8), "after": None}
    if moments := trainer.get("observation_moments"):
        moments["origin"] = np.zeros_like(moments["mean"])
        moments["in_float32"] = np.ones(len(moments["mean"]), bool)
    if largest := trainer.get("largest_return"):
        largest["outliers"] = []
    tables = {name: {"rows": rows, "unwritten": ""} for name, rows in state["tables"].items()}
    return state | {"tables": tables, "code": None, "exact": True}
