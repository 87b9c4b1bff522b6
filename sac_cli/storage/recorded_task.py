"""The task that a dataset was recorded in, as data, and how another task differs from it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sac_cli.config import EnvConfig
from sac_cli.envs import ids
from sac_cli.envs.make import registered_arguments
from sac_cli.storage.home import without_home
from sac_cli.storage.secrets import without_secrets

KEY = "sac_cli_task"  # In a dataset's metadata.

TaskFacts = dict[str, Any]  # By the names of the settings, and `code` for the fingerprint.


def facts_of(env: EnvConfig, code: str | None) -> TaskFacts:
    """Without secrets or the home directory, since datasets are passed on."""
    facts = {
        "env": ids.identity(env.id) if ids.file_and_name(env.id) else env.id.rpartition(":")[2],
        "env.action_repeat": env.action_repeat,
        "env.wrappers": ids.map_wrappers(env.wrappers, ids.identity),
        **_arguments(env.id, env.kwargs),
        "code": code,
    }
    return dict(without_secrets(without_home(facts)))


def recorded_in(metadata: Mapping[str, Any]) -> TaskFacts | None:
    """From our own entry, or else from Gymnasium's `env_spec`. None if the dataset does not say."""
    if KEY in metadata:
        return dict(metadata[KEY])
    if "env_spec" not in metadata:
        return None
    spec = json.loads(metadata["env_spec"])
    wrappers = [wrapper["name"] for wrapper in spec.get("additional_wrappers") or ()]
    arguments = without_secrets(_arguments(spec["id"], spec.get("kwargs") or {}))
    return {"env": spec["id"], "env.wrappers": wrappers, **arguments}


def _arguments(env_id: str, kwargs: Mapping[str, Any]) -> TaskFacts:
    """Those that change the task from what it is registered as."""
    usual = registered_arguments(env_id)
    return {
        f"env.kwargs.{name}": value
        for name, value in kwargs.items()
        if name != "render_mode" and repr(value) != repr(usual.get(name, ...))
    }


def differences(recorded: TaskFacts, ours: TaskFacts) -> Iterator[str]:
    """In words. An edit of the code is mentioned only if nothing else explains it."""
    keys = [key for key in recorded if key != "code"]
    keys += [key for key in ours if key.startswith("env.kwargs.") and key not in recorded]
    differing = [key for key in keys if recorded.get(key, ...) != ours.get(key, ...)]
    for key in differing:
        then, now = (_shown(facts.get(key, "its default")) for facts in (recorded, ours))
        yield f"{key} was {then}, and is {now}"
    if not differing and recorded.get("code") not in (None, ours["code"]):
        yield "the environment's code has been edited since"


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
