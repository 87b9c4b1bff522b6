"""Composing a run's config from layers, of which the later wins.

Hydra by itself lets a value that a preset sets beat a group that the user chooses. So each choice
is expanded into its values within the layer that makes it.
"""

from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sac_cli.compose import library
from sac_cli.config import Config, rules
from sac_cli.config.files import read_yaml
from sac_cli.config.rules import checked
from sac_cli.config.schema import AGENT_KEYS, KWARGS, Settings, check_key, flatten, nest
from sac_cli.envs.make import resolve_id
from sac_cli.errors import UsageError
from sac_cli.runs.checkpoint import find_checkpoint, read_checkpoint


def compose(settings: Settings) -> Config:
    """The config for what the user typed, which may name a `config` file."""
    typed = dict(settings)
    filed, typed = read_settings(typed.pop("config", None)), expand(typed)
    base = library.load("config")
    env_id = resolve_id(checked("env", (base | filed | typed)["env.id"], rules.text))
    if "algo" in filed and "algo" in typed and filed["algo"] != typed["algo"]:
        # A run's config.yaml spells its algorithm out, which would undo the choice of another.
        usual = defaults(str(filed.get("env.id", env_id)), filed["algo"])
        recipes = library.choice("algo", filed["algo"]) | library.choice("algo", typed["algo"])
        filed = {k: v for k, v in filed.items() if k not in recipes or v != usual[k]}
    asked = filed | typed
    literal: Settings = {"env.id": env_id}
    if (init := asked.pop("init", None)) is None:
        merged = defaults(env_id, asked.get("algo", base["algo"]))
    else:
        path = find_checkpoint(checked("init", init, rules.path).absolute())
        source = read_checkpoint(path)
        literal["init"] = str(path)
        merged = defaults(env_id, asked.get("algo", source.config.algo))
        merged |= {k: v for k, v in source.config.settings().items() if k in AGENT_KEYS}
        # Starting a learned α over at 1 would undo the policy.
        if source.alpha > 0 and (merged | asked)["alpha.learned"] and _alpha_unset(settings, asked):
            asked["alpha.value"] = source.alpha
    return Config.from_dict(flatten(_resolved(merged | asked | {"env.id": None})) | literal)


def defaults(env_id: str, algo: Any) -> Settings:
    """The layers that the user has no hand in. A preset serves every version of its task."""
    task = env_id.rpartition("-v")[0]
    preset = library.load(f"env/{task}") if task in library.options("env") else {}
    return library.load("config") | preset | library.choice("algo", algo) | {"env.id": env_id}


def _alpha_unset(typed: Settings, asked: Settings) -> bool:
    return "alpha.value" not in typed and ("alpha" in typed or "alpha.value" not in asked)


def read_settings(file: str | None) -> Settings:
    if file is None:
        return {}
    path = checked("config", file, rules.path)
    data = read_yaml(path)
    try:
        return expand(flatten(data))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def expand(layer: Settings) -> Settings:
    """Turn group choices and shorthands into plain settings. Those given plainly win."""
    chosen: Settings = {}
    plain: Settings = {}
    for key, value in flatten(layer).items():
        if key == "alpha" and (isinstance(value, int | float) or rules.looks_like_a_number(value)):
            chosen |= library.choice("alpha", "fixed") | {"alpha.value": value}
            if "alpha.value" in layer:
                raise UsageError(f"alpha={value} and alpha.value both set alpha. Keep one.")
        elif key == "networks" and isinstance(value, list):
            chosen["networks.hidden"] = value
        elif key in ("alpha", "networks"):
            chosen |= library.choice(key, value)
        elif key == "env":
            if "env.id" in layer:
                raise UsageError("env and env.id both name the environment. Keep one.")
            chosen["env.id"] = value
        elif key in ("out", "resume", "config", "jobs", "experiment", "search"):
            raise UsageError(f"{key} can be given only on the command line, not as a setting.")
        elif (key, value) != (KWARGS, None):
            check_key(key)
            plain[key] = value
    return chosen | plain


def _resolved(settings: Settings) -> dict[str, Any]:
    """Nested, with interpolations such as `${total_steps}` filled in."""
    nested = nest(settings)
    if "${" not in repr(nested):
        return nested
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(nested), resolve=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise UsageError(f"The ${{...}} in {error.full_key} does not resolve: {reason}.") from None
    return dict(resolved)
