"""Composing a run's config from layers, of which the later wins.

Hydra by itself lets a value that a preset sets beat a group that the user chooses. So each choice
is expanded into its values within the layer that makes it.
"""

import secrets
from typing import Any

from sac_cli.config import Config, rules
from sac_cli.config.files import read_yaml
from sac_cli.config.references import each_text, escape, interpolations, resolve, unescape
from sac_cli.config.rules import checked
from sac_cli.config.schema import (
    AGENT_KEYS,
    KWARGS,
    OBJECTIVE_KEYS,
    Settings,
    check_key,
    flatten,
    nest,
)
from sac_cli.envs.make import resolve_id
from sac_cli.errors import UsageError
from sac_cli.hydra_app import library
from sac_cli.hydra_app.trust import is_same_task, pop_trust, stored_task
from sac_cli.storage.checkpoint import Checkpoint, find_checkpoint, read_checkpoint


class NoEffect(UsageError):
    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key} has no effect {reason}. Leave it out.")
        self.key = key


def compose(settings: Settings) -> Config:
    """The config for what the user typed, which may name a `config` file."""
    typed = dict(settings)
    trust = pop_trust(typed)
    filed, typed = read_settings(typed.pop("config", None)), expand(typed)
    base = library.load("config")
    named = (filed | typed).get("env.id")
    if "env.id" in filed | typed:
        named = resolve_id(checked("env", named, rules.text))
    if "algo" in filed and "algo" in typed and filed["algo"] != typed["algo"]:
        # A run's config.yaml spells its algorithm out, which would undo the choice of another.
        usual = defaults(str(filed.get("env.id", named or base["env.id"])), filed["algo"])
        recipes = library.choice("algo", filed["algo"]) | library.choice("algo", typed["algo"])
        filed = {k: v for k, v in filed.items() if k not in recipes or v != usual[k]}
    asked = filed | typed
    if (init := asked.pop("init", None)) is None:
        merged = defaults(named or base["env.id"], asked.get("algo", base["algo"]))
    else:
        path = find_checkpoint(checked("init", init, rules.path).absolute())
        merged = _from_checkpoint(read_checkpoint(path), named, asked, trust) | {"init": str(path)}
        if merged["alpha.learned"] and asked.get("alpha.learned") and "alpha" in settings:
            del asked["alpha.value"]  # That of `alpha=learned`, unless it was typed too.
            asked |= {key: settings[key] for key in settings.keys() & {"alpha.value"}}
    literal = {key: merged[key] for key in ("env.id", "init")}
    config = Config.from_dict(_resolved(merged | asked | dict.fromkeys(literal)) | literal)
    _refuse_idle(config, typed, asked)
    return config


def _from_checkpoint(
    source: Checkpoint, named: str | None, asked: Settings, trust: bool
) -> Settings:
    """The defaults of a run that starts from it. Its critics' values hold only for its task."""
    theirs = source.config.settings()
    task = stored_task(source.config.env, named, asked, trust)
    merged = defaults(task["env.id"], asked.get("algo", source.config.algo)) | task
    merged |= {key: theirs[key] for key in (*AGENT_KEYS, *OBJECTIVE_KEYS)}
    if named is None or is_same_task(source.config.env.id, named):
        merged["env.max_episode_steps"] = theirs["env.max_episode_steps"]
    return merged | {"alpha.value": source.alpha}  # Starting over at 1 would undo the policy.


def _refuse_idle(config: Config, typed: Settings, asked: Settings) -> None:
    """A file may hold settings for a part that the command line turns off."""

    def is_asked(key: str, switch: str) -> bool:
        given = typed if switch in typed else asked
        return key in given and given[key] != library.load("config")[key]

    if not config.alpha.learned and is_asked("alpha.target_entropy", "alpha.learned"):
        raise NoEffect("alpha.target_entropy", "on a fixed alpha, only with alpha=learned")
    if not config.eval.episodes and is_asked("eval.seed", "eval.episodes"):
        raise NoEffect("eval.seed", "with eval.episodes=0, which never evaluates")
    if config.env.num == 1 and typed.get("env.subprocesses"):
        raise NoEffect("env.subprocesses", "with one copy, which runs in this process")


def defaults(env_id: str, algo: Any) -> Settings:
    """The layers that the user has no hand in. A preset serves every version of its task."""
    task = env_id.rpartition("-v")[0]
    preset = library.load(f"env/{task}") if task in library.options("env") else {}
    return library.load("config") | preset | library.choice("algo", algo) | {"env.id": env_id}


def read_settings(file: str | None) -> Settings:
    if file is None:
        return {}
    path = checked("config", file, rules.path)
    data = read_yaml(path)
    try:
        settings = expand(flatten(data))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    paths = {key: settings[key] for key in settings.keys() & {"env.id", "init"}}
    return settings | dict(each_text(paths, unescape))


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
        elif key in ("out", "resume", "config", "jobs", "experiment", "search", "trust"):
            raise UsageError(f"{key} can be given only on the command line, not as a setting.")
        elif (key, value) != (KWARGS, None):
            check_key(key)
            plain[key] = value
    return chosen | plain


def _resolved(settings: Settings) -> Settings:
    """With interpolations filled in, except that `env.kwargs` keeps its references to variables."""
    if "${" not in repr(settings):
        return flatten(nest(settings))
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

    def in_kwargs(settings: Settings, change: Any) -> Settings:
        return {k: each_text(v, change) if k.startswith(KWARGS) else v for k, v in settings.items()}

    return in_kwargs(flatten(resolve(nest(in_kwargs(settings, set_aside)))), put_back)
