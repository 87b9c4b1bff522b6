"""Choosing the settings that `fit` names, from the task's spaces and the length of the run.

No rule names a task. docs/results.md measures each of them on a suite of tasks.
"""

from typing import NamedTuple

from sac_cli.config import Config
from sac_cli.config.schema import Settings
from sac_cli.envs.spaces import Spaces
from sac_cli.reports.labels import label

_FEW_ACTIONS, _FEW_OBSERVATIONS = 2, 20
_LONGEST_WARMUP = 2_000


class Rule(NamedTuple):
    reason: str
    settings: Settings


def _rules(config: Config, spaces: Spaces, has_goals: bool) -> list[Rule]:
    """Those that apply. Later ones win."""
    actions = sum(len(part.low) for part in spaces.action.parts)
    observations = sum(len(part.counts) or part.size for part in spaces.observation.parts)
    warmup = min(config.total_steps // 10, _LONGEST_WARMUP)
    rules = []
    if warmup < _LONGEST_WARMUP:
        rules.append(Rule("a short run", {"warmup_steps": warmup}))
    if actions <= _FEW_ACTIONS:
        # Returns of several steps bring far rewards near. Longer ones would credit an action with
        # the like ones that slow noise makes follow it, and the control would be sloppy.
        settings: Settings = {"n_step": [1, 1, 2, 4], "gamma": 0.995}
        if not (config.demos or config.init):  # Else they have found the far rewards already.
            settings["noise_correlation"] = [0, 0.9, 0.99]
        rules.append(Rule("few actions", settings))
    if actions <= _FEW_ACTIONS and observations <= _FEW_OBSERVATIONS:
        rules.append(Rule("a small task", {"networks.hidden": [64, 64], "critic.hidden": None}))
    if has_goals and config.her:
        # A relabelled goal is near, and the steps toward it are right for it only one at a time.
        settings = {"n_step": 1, "noise_correlation": 0.5, "gamma": 0.95}
        rules.append(Rule("goals", settings))
    return rules


def fitted(config: Config, spaces: Spaces, has_goals: bool) -> tuple[Config, list[str]]:
    """The config with its chosen values, and a note of them if there are any."""
    chosen: Settings = {}
    reasons = []
    for reason, settings in _rules(config, spaces, has_goals):
        if allowed := {key: value for key, value in settings.items() if key in config.fit}:
            chosen |= allowed
            reasons.append(reason)
    if not chosen:
        return config, []
    shown = label({key: value for key, value in chosen.items() if value is not None})
    note = f"Chosen for {', '.join(reasons)}: {shown}. Whatever you type wins."
    return Config.from_dict(config.settings() | chosen), [note]
