"""Reading what earlier releases stored. Nothing else knows their formats.

Format 1 had no `critic` and `normalise` settings. Format 2 had no agent spec, `eval.seed`,
checksums or marks for episodes cut off. It kept text unescaped, and the replay buffer as one table
of floats with a discount where there are now flags. Its actions were one Box.
"""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from sac_cli.agent.spec import AgentSpec
from sac_cli.config import Config
from sac_cli.config.references import each_text, escape
from sac_cli.config.schema import DEFAULTS, Settings, flatten
from sac_cli.envs.spaces import Spaces
from sac_cli.state import State, Weights

_ADDED_SETTINGS: Settings = {
    "critic.bins": None,
    "critic.layer_norm": False,
    "normalise.observations": False,
    "normalise.rewards": False,
    "critic.hidden": None,
    "networks.activation": "relu",
    "n_step": 1,
    "networks.batch_norm": False,
    "critic.batch_norm": False,
    "normalise.reward_offset": False,
    "alpha.entropy_per_action": -1.0,
    "policy_interval": 1,
    "policy_tau": None,
    "alpha.choice_entropy": 0.3,
    "observation.history": 1,
    "observation.critic_only": [],
    "observation.image_size": 32,
    "networks.encoder": None,
    "lr_decay.to": None,
    "lr_decay.steps": None,
    "env.action_repeat": 1,
    "env.wrappers": [],
    "eval.metric": "return",
    **dict.fromkeys(("stop.at_return", "stop.at_success", "stop.after_minutes", "name", "track")),
    "her": False,
    "demos": None,
    "update_timing": "step",
    "eval.seed": None,  # Each seed had start states of its own.
}


def settings(stored: Any) -> Settings:
    """A config.yaml carries no version, so it is told by what it lacks."""
    flat = flatten(stored)
    return _ADDED_SETTINGS | (flat if "eval.seed" in flat else dict(each_text(flat, escape)))


def completed(given: Settings) -> Settings:
    """If they are all of an earlier run's, a recipe must not fill in what has been added since."""
    if not given.keys() >= DEFAULTS.keys() - _ADDED_SETTINGS.keys():
        return given
    return {k: v for k, v in _ADDED_SETTINGS.items() if k not in ("eval.seed", "her")} | given


def agent(metadata: dict[str, Any], config: Config) -> dict[str, Any]:
    """A checkpoint's spec, with its spaces."""
    if "agent" in metadata:
        return dict(metadata["agent"], spaces=metadata["spaces"])
    return AgentSpec.of(config, Spaces.from_dict(_spaces(metadata["spaces"]))).to_dict()


def _spaces(old: dict[str, Any]) -> dict[str, Any]:
    def typed(observation: dict[str, Any]) -> dict[str, Any]:
        added = {"dtype": "float32", "critic_only": False}
        parts = observation["parts"]
        return {"parts": [p | added | {"options": [*map(typed, p["options"])]} for p in parts]}

    action = old["action"] | {"path": [], "kind": "continuous"}
    return {"observation": typed(old["observation"]), "action": {"parts": [action]}}


def segment(old: State, version: int) -> State:
    """Whether a segment's last steps timed out shows only in the next one, so they count as if
    they had. Each keeps its true next observation, and such a run looks no further than that."""
    if version >= 3:
        return old
    (copies, size), rows = old["next"].shape, old["rows"]
    terminated, truncated = rows[:, -1] == 0, np.zeros(len(rows), bool)
    reached = np.vstack([rows[copies:, :size], old["next"]])
    reached[old["cut"]] = old["finals"]
    truncated[old["cut"]] = True
    truncated[-copies:] = ~terminated[-copies:]
    column = {
        "rows": rows[:, :size],
        "final": reached[truncated & ~terminated],
        "next": old["next"],
    }
    facts = {"action": rows[:, size:-2], "reward": rows[:, -2], "observations": {"0": column}}
    return facts | {"terminated": terminated, "truncated": truncated}


def weights(old: Weights) -> Weights:
    if "observation.mean" not in old:
        return old
    return {"observation.mean_remainder": np.zeros_like(old["observation.mean"])} | old


def summary(old: dict[str, Any], log: Path) -> dict[str, Any]:
    """Only the log said that episodes were cut off, and not which."""
    if old["format_version"] >= 3:
        return old
    cut_off = log.is_file() and b"evaluation cut episodes off" in log.read_bytes()
    metrics = {f"{which}_metric": old.get(f"{which}_return") for which in ("final", "best")}
    return {"final_cut_off": cut_off, "best_cut_off": cut_off} | metrics | old


def evaluations(rows: list[list[str]]) -> list[list[str]]:
    """eval.csv, with its header first."""
    if not rows or "cut_off" in rows[0] or "return_mean" not in rows[0]:
        return rows
    if "seconds" not in rows[0]:
        raise csv.Error("it has no seconds")
    at = rows[0].index("seconds") + 1
    return [[*row[:at], "" if index else "cut_off", *row[at:]] for index, row in enumerate(rows)]


def save(state: State, version: int) -> State:
    if version >= 3:
        return state
    loop, trainer = state["loop"], state["loop"]["trainer"]
    best, last = loop.pop("best"), loop.pop("last_return")
    if best:
        best |= {"weights": weights(best["weights"]), "cut_off": False, "metric": best["return"]}
    last = {} if last is None else {"return": last, "metric": last, "cut_off": False}
    loop["evaluator"] = {"due_at": loop.pop("evaluated_at"), "best": best, "last": last}
    loop["evaluator"]["waiting"] = {}
    loop["recent"] = [{"total_reward": total, "length": None} for total in loop["recent"]]
    collector, window, learner = trainer["collector"], trainer.pop("window"), trainer["learner"]
    trainer["exploration"], trainer["sampler"] = collector["exploration"], trainer.pop("replay")
    added = {"ended": False, "before": np.zeros(0, np.uint8), "after": None}
    trainer["collector"] = {n: e | added for n, e in collector.get("episodes", {}).items()}
    trainer["buffer"], trainer["history"] = {"origin": 0}, {}
    learner["totals"], learner["latest"] = np.array(window["sums"]), np.zeros(len(window["sums"]))
    start = [*window["start"], learner["updates"] - window["updates"]]
    loop["window"] = {"start": start, "episodes": window["episodes"]}
    if moments := trainer.get("observation_moments"):
        moments["in_float32"] = np.ones(len(moments["mean"]), bool)
        moments["first"] = np.zeros((0, len(moments["mean"])))
    if largest := trainer.get("largest_return"):
        largest["outliers"] = []
    tables = {name: {"rows": rows, "unwritten": ""} for name, rows in state["tables"].items()}
    return state | {
        "spaces": _spaces(state["spaces"]),
        "tables": tables,
        "encoder": {"kind": "none", "features": 0, "shapes": {}},
        "code": None,
        "demos": None,
        "exact": True,
    }
