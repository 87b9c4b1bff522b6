"""Fitting our groups into users' defaults lists.

Hydra wants each group once in the whole tree. So it stands in the primary config, whether or not
the user has put it there, and any other file overrides it.
"""

import re
from typing import Any

from sac_cli.errors import UsageError

GROUPS, LAST_GROUPS = ("algo", "networks", "alpha", "env"), ("experiment", "search")
# Hydra's options that we ship with safer defaults.
STAND_INS = {"optuna": "optuna_for_returns", "submitit_slurm": "slurm"}

_ENTRY = "a name, or one 'group: option'"


def with_our_groups(entries: Any, name: str, is_primary: bool) -> list[Any]:
    if not isinstance(entries, list):
        raise UsageError(f"The defaults in {name}.yaml must be a list, each line starting with -.")
    plain: list[Any] = []
    overrides: list[Any] = []
    for entry in entries:
        if isinstance(entry, str):
            plain.append(entry)
            continue
        if not isinstance(entry, dict) or len(entry) != 1:
            raise UsageError(f"Each default in {name}.yaml must be {_ENTRY}, but one is {entry}.")
        ((key, option),) = entry.items()
        group, option = _group(key), str(option) if type(option) in (int, float) else option
        if group.startswith("hydra/"):
            option = STAND_INS.get(str(option), option)
        if group in GROUPS and not is_primary and ("/" not in name or "/" in key):
            key = f"override /{group}"
        (overrides if str(key).startswith("override ") else plain).append({key: option})
    plain += ["_self_"] * ("_self_" not in plain)
    if not is_primary:
        return plain + overrides
    named = {_group(next(iter(entry)) if isinstance(entry, dict) else entry) for entry in plain}
    root = "/" * ("/" in name)
    first, last = ([{root + g: None} for g in gs if g not in named] for gs in (GROUPS, LAST_GROUPS))
    return [f"{root}sac"] * ("sac" not in named) + first + plain + last + overrides


def take_choices(data: dict[str, Any], entries: Any) -> Any:
    """Move a primary config's `networks: small` into its list, for experiments to override."""
    if not isinstance(entries, list):
        return entries
    named = {_group(key) for entry in entries if isinstance(entry, dict) for key in entry}
    chosen = [
        g for g in GROUPS if g not in named and re.fullmatch(r"[\w.-]+", str(data.get(g) or ""))
    ]
    return [{group: data.pop(group)} for group in chosen] + entries


def _group(key: object) -> str:
    return str(key).split(" ")[-1].lstrip("/")
