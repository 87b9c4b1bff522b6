"""Reading what earlier releases stored. Nothing else knows their formats.

Format 1 had no `critic` and `normalise` settings. Format 2 had no agent spec, `eval.seed`,
checksums or marks for episodes cut off. It kept text unescaped, and the replay buffer as one table
of floats with a discount where there are now flags. Its actions were one Box. Format 3 had no
tail to its bins and no range of the observations, and did not say why a run was not exact.
"""

import csv
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sac_cli.agent.spec import AgentSpec
from sac_cli.config import Config
from sac_cli.config.references import each_text, escape
from sac_cli.config.rules import RECURSIVE, TARGET
from sac_cli.config.schema import DEFAULTS, WRAPPERS, Settings, flatten
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.leaves import name_of
from sac_cli.errors import UsageError
from sac_cli.state import State, Weights
from sac_cli.storage.files import read_metadata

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
    "critic.tail": False,
    "observation.images": "auto",  # The stored spaces say which parts were taken for images.
    "her_focus": 0.5,
    "fit": [],
}


def _added_to(flat: Settings) -> Settings:
    """Without bins the tail meant nothing, so it keeps its default."""
    return _ADDED_SETTINGS | {"critic.tail": not flat.get("critic.bins")}


def settings(stored: Any) -> Settings:
    """A config.yaml carries no version, so it is told by what it lacks."""
    flat = flatten(stored)
    if "critic.tail" not in flat and flat.get(WRAPPERS):
        flat[WRAPPERS] = [*map(_with_plain_arguments, flat[WRAPPERS])]
    return _added_to(flat) | (flat if "eval.seed" in flat else dict(each_text(flat, escape)))


def _with_plain_arguments(wrapper: Any) -> Any:
    """Up to format 3, a `_target_` within a wrapper's arguments reached it as a dict."""
    has_inner_target = isinstance(wrapper, dict) and repr(wrapper).count(repr(TARGET)) > 1
    return wrapper | {RECURSIVE: False} if has_inner_target else wrapper


def completed(given: Settings) -> Settings:
    """If they are all of an earlier run's, a recipe must not fill in what has been added since."""
    if not given.keys() >= DEFAULTS.keys() - _ADDED_SETTINGS.keys():
        return given
    return {k: v for k, v in _added_to(given).items() if k not in ("eval.seed", "her")} | given


def agent(metadata: dict[str, Any], config: Config) -> dict[str, Any]:
    """A checkpoint's spec, with its spaces."""
    if "agent" in metadata:
        head = {"tail_bins": 0} | metadata["agent"]["critic_head"]
        return dict(metadata["agent"], critic_head=head, spaces=_with_black(metadata["spaces"]))
    return AgentSpec.of(config, Spaces.from_dict(_spaces(metadata["spaces"]))).to_dict()


def _with_black(spaces: Any) -> Any:
    """Up to format 3, every image's values began at 0."""
    if isinstance(spaces, list):
        return [_with_black(item) for item in spaces]
    if not isinstance(spaces, dict):
        return spaces
    added = {"black": 0} if "white" in spaces else {}
    return added | {key: _with_black(item) for key, item in spaces.items()}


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


def summary(old: dict[str, Any], log: Path, checkpoint: Path) -> dict[str, Any]:
    """Only the log said that goals were relabelled, and only a checkpoint what an image was."""
    if old["format_version"] >= 4:
        return old
    logged = log.read_bytes() if log.is_file() else b""
    added: dict[str, Any] = {"her": b"so they are relabelled" in logged, "exact_reason": None}
    with suppress(UsageError, LookupError, TypeError):
        parts = read_metadata(checkpoint)["spaces"]["observation"]["parts"]
        added["images"] = [name_of("observation", p["path"]) for p in parts if p["kind"] == "image"]
    if old["format_version"] == 3:
        return added | old
    cut_off = b"evaluation cut episodes off" in logged  # It did not say which.
    metrics = {f"{which}_metric": old.get(f"{which}_return") for which in ("final", "best")}
    return {"final_cut_off": cut_off, "best_cut_off": cut_off} | metrics | added | old


def evaluations(rows: list[list[str]]) -> list[list[str]]:
    """eval.csv, with its header first."""
    if not rows or "cut_off" in rows[0] or "return_mean" not in rows[0]:
        return rows
    if "seconds" not in rows[0]:
        raise csv.Error("it has no seconds")
    at = rows[0].index("seconds") + 1
    return [[*row[:at], "" if index else "cut_off", *row[at:]] for index, row in enumerate(rows)]


def save(state: State, version: int) -> State:
    if version < 3:
        state = _save_in_format_3(state)
    if version < 4:
        state = _save_in_format_4(state)
    return state


def _save_in_format_4(state: State) -> State:
    trainer = state["loop"]["trainer"]
    trainer["observation_range"] = {}
    if returns := trainer.get("largest_return"):
        for each in (returns, returns.get("plain", {}), returns.get("centred", {})):
            each["usual"] = {}
    state["spaces"] = _with_black(state["spaces"])
    exact: State = {"exact": None, "reason": "The save is from an earlier release."}
    if not state["exact"]:
        exact = {"exact": False, "reason": "An earlier resume left the unbroken run's course."}
    return state | {"exact": exact, "platform": {}, "steered": False}


def _save_in_format_3(state: State) -> State:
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
    tables = {name: {"rows": rows, "unwritten": ""} for name, rows in state["tables"].items()}
    return state | {
        "spaces": _spaces(state["spaces"]),
        "tables": tables,
        "encoder": {"kind": "none", "features": 0, "shapes": {}},
        "code": None,
        "demos": None,
        "exact": True,
    }
