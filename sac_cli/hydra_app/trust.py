"""A stored run is data. What it names is imported or resolved only at the user's word."""

import shlex
from collections.abc import Sequence

from sac_cli.config import EnvConfig, rules
from sac_cli.config.references import references_in
from sac_cli.config.schema import KWARGS, Settings, nest
from sac_cli.envs import ids
from sac_cli.errors import UsageError


def pop_trust(typed: Settings) -> bool:
    return bool(rules.checked("trust", typed.pop("trust", False), rules.flag))


def permission(tasks: Sequence[EnvConfig]) -> dict[str, str]:
    """What a command must add to use stored runs of these tasks."""
    code = ",".join(dict.fromkeys(task.id for task in tasks if ids.names_code(task.id)))
    has_references = any(references_in(task.kwargs) for task in tasks)
    return ({"env": code} if code else {}) | ({"trust": "true"} if has_references else {})


def stored_task(stored: EnvConfig, named: str | None, typed: Settings, trust: bool) -> Settings:
    """The id and arguments to go on with. `named` is the id that the user gave, if any."""
    same = ids.permitted(stored.id, [named] if named else [])
    if named is None and same is None and not (trust and not ids.is_function(stored.id)):
        raise ids.not_permitted([stored.id])
    env_id = named or stored.id
    if named and named != same and not is_same_task(stored.id, named):
        return {"env.id": env_id}  # Another environment's constructor would not know the arguments.
    arguments = {f"{KWARGS}.{name}": value for name, value in stored.kwargs.items()}
    if not trust:
        _refuse_references(arguments, typed)
    return {"env.id": env_id} | arguments


def _refuse_references(arguments: Settings, typed: Settings) -> None:
    given = {key: value for key, value in typed.items() if key.startswith(KWARGS)}
    used = nest(arguments | given).get("env", {}).get("kwargs", {})
    for name, value in used.items():
        for reference in set(references_in(value)) - set(references_in(given)):
            raise UsageError(
                f"{KWARGS}.{name} holds {reference}, and a stored file may not ask for the value "
                "of a variable. If you trust it, add trust=true to the command"
                + (f", or {shlex.quote(f'{KWARGS}.{name}={value}')}" if value == reference else ".")
            )


def is_same_task(stored: str, named: str) -> bool:
    """Another version of the task, or the file that holds a function once given to `train`."""
    names = (ids.short_name(env_id) for env_id in (stored, named))
    return len({name.rpartition("-v")[0] or name for name in names}) == 1
