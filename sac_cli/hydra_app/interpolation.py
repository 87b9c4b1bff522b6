"""Filling in `${...}`, in a job's settings and in the Hydra settings that belong to it."""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from sac_cli.config.references import (
    each_text,
    escape,
    index_placeholder,
    interpolations,
    references_in,
    resolve,
)
from sac_cli.config.schema import KEYS, SECTIONS, WITH_REFERENCES, Settings, flatten, is_known, nest
from sac_cli.envs import ids
from sac_cli.hydra_app.private import root_and_key
from sac_cli.storage.directory import stamp

_MAY_HOLD_SECRETS = *WITH_REFERENCES, "hydra.job.env_set"

OmegaConf.register_new_resolver("sac.stamp", stamp, use_cache=True, replace=True)
OmegaConf.register_new_resolver("sac.index", index_placeholder, replace=True)
OmegaConf.register_new_resolver(
    "sac.prefix", lambda name: f"{ids.safe(str(name))[:60]}_" if name else "", replace=True
)
OmegaConf.register_new_resolver("sac.task", ids.short_name, replace=True)
OmegaConf.register_new_resolver(
    "sac.absolute", lambda *p: str(Path(*map(str, p)).absolute()), replace=True
)


def resolved(settings: Settings, hydra: dict[str, Any], keys: Sequence[str]) -> Settings:
    """The values of these keys. Arguments keep their escapes and their `oc.env`."""
    tree = nest(settings) | {"hydra": hydra}
    wanted = {key: settings[key] if key in settings else _at(tree, key) for key in keys}
    if not (pending := [key for key, value in wanted.items() if "${" in repr(value)]):
        return wanted
    # Outside a running job `${hydra:KEY}` has nothing to read, so it reads this tree.
    tree = each_text(_needed(tree, pending), lambda t: re.sub(r"(?<!\\)\$\{hydra:", "${hydra.", t))
    return wanted | _select(tree, "", pending)


def _needed(tree: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """The branches that these keys can reach. OmegaConf is slow to build a whole tree."""
    branches = {name: value for name, value in tree.items() if name != "hydra"}
    branches |= {f"hydra.{name}": value for name, value in tree["hydra"].items()}
    text, needed = " ".join(keys), dict[str, Any]()
    while new := {
        p: v for p, v in branches.items() if p not in needed and p.split(".")[-1] in text
    }:
        needed |= new
        text = repr([*new.values()])
    return nest(needed)


def settings_of(config: DictConfig) -> Settings:
    """From a config of the caller's own Hydra application, spelt as typed ones are."""
    root, place = root_and_key(config)
    tree: Any = OmegaConf.to_container(root)
    own: Any = OmegaConf.to_container(config)
    own.pop("hydra", None)
    settings = flatten(own)
    used = [text.replace(f"{{{place}.", "{") for text in references_in(tree)]
    filled = _select(
        tree, f"{place}." if place else "", [k for k in settings if "${" in repr(settings[k])]
    )
    for key, value in filled.items():
        settings[key] = (
            value
            if key.startswith((*WITH_REFERENCES, "out", "init", "demos", "resume"))
            else each_text(value, escape)
        )
    return {k: v for k, v in settings.items() if is_known(k) or not is_variable(k, used)}


def is_variable(key: str, interpolations: Sequence[str]) -> bool:
    """Whether a key of the user's own has a use: that some `${...}` reads it."""
    read = re.findall(r"(?:\$\{|oc\.select:)\.*(\w+)[\w.]*[,}\[]", " ".join(interpolations))
    name = key.partition(".")[0]
    return name in read and name not in (*SECTIONS, *KEYS, "hydra")


def _select(tree: dict[str, Any], prefix: str, keys: Sequence[str]) -> Settings:
    stand_ins: dict[str, str] = {}

    def set_aside(text: str) -> str:
        for reference in interpolations(text):
            if "oc.env" in reference:
                text = text.replace(reference, stand_ins.setdefault(reference, secrets.token_hex()))
        return text

    def put_back(text: str) -> str:
        text = escape(text)
        for reference, stand_in in stand_ins.items():
            text = text.replace(stand_in, reference)
        return text

    guarded = each_text(tree, set_aside)
    secret = [key for key in keys if key.startswith(_MAY_HOLD_SECRETS) and stand_ins]
    values = resolve(tree, [prefix + key for key in keys if key not in secret])
    values |= resolve(guarded, [prefix + key for key in secret])
    return {
        k: each_text(values[prefix + k], put_back if k.startswith(_MAY_HOLD_SECRETS) else str)
        for k in keys
    }


def _at(tree: Any, key: str) -> Any:
    for name in key.split("."):
        tree = tree[name]
    return tree
