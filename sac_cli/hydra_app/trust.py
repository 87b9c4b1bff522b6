"""A stored run is data. What it names is imported or resolved only at the user's word."""

from collections.abc import Sequence
from itertools import filterfalse

import oslex

from sac_cli.config import Config, rules
from sac_cli.config.references import references_in
from sac_cli.config.schema import ENCODER, WITH_REFERENCES, WRAPPERS, Settings, flatten, nest
from sac_cli.envs import ids
from sac_cli.errors import UsageError


class NotPermitted(UsageError):
    reason = "The encoder is code that has to be imported, which a stored file may not ask for."

    def __init__(self, named: str) -> None:
        typed, self.named = oslex.quote(f"{ENCODER}={named}"), named
        super().__init__(
            f"{self.reason} If you trust it, add trust=true to the command, or {typed}"
        )


def pop_trust(typed: Settings) -> bool:
    return bool(rules.checked("trust", typed.pop("trust", False), rules.flag))


def permission(configs: Sequence[Config]) -> dict[str, str]:
    """What a command must add to use these stored runs."""
    code = ",".join(dict.fromkeys(c.env.id for c in configs if ids.names_code(c.env.id)))
    needs_trust = any(
        references_in(_task_settings(c)) or c.networks.encoder or _wrapping_code(c) for c in configs
    )
    return ({"env": code} if code else {}) | ({"trust": "true"} if needs_trust else {})


def stored_encoder(stored: Config, typed: object, trust: bool) -> str | None:
    """The user's encoder to go on with. A typed one may be in another place by now."""
    theirs = stored.networks.encoder
    if typed is not None:
        if theirs is None:
            raise UsageError(f"That run had no encoder of its own. Leave {ENCODER} out.")
        return ids.with_full_path(rules.checked(ENCODER, typed, rules.text))
    if theirs and not trust:
        raise NotPermitted(theirs)
    return theirs


def _task_settings(config: Config) -> Settings:
    return {
        key: value for key, value in config.settings().items() if key.startswith(WITH_REFERENCES)
    }


def _wrapping_code(config: Config) -> list[str]:
    return list(filterfalse(ids.is_gymnasiums_wrapper, ids.imported_by(config.env.wrappers)))


def stored_task(stored: Config, named: str | None, typed: Settings, trust: bool) -> Settings:
    """The id, arguments and wrappers to go on with. `named` is any id that the user gave."""
    stored_id = stored.env.id
    same = ids.permitted(stored_id, [named] if named else [])
    if named is None and same is None and not (trust and not ids.is_function(stored_id)):
        raise ids.not_permitted([stored_id])
    if named and named != same and not is_same_task(stored_id, named):
        # Another environment's constructor would not know the arguments.
        task = {WRAPPERS: list(stored.env.wrappers)}
    else:
        task = _task_settings(stored)
    if WRAPPERS in typed:
        del task[WRAPPERS]
    elif not trust and (code := _wrapping_code(stored)):
        raise UsageError(
            f"The wrapper {code[0]} is code that has to be imported, which a stored file may not "
            f"ask for. If you trust it, add trust=true to the command, or type {WRAPPERS} again."
        )
    if not trust:
        _refuse_references(task, typed)
    return {"env.id": named or stored_id, "env.action_repeat": stored.env.action_repeat} | task


def _refuse_references(task: Settings, typed: Settings) -> None:
    given = {key: value for key, value in typed.items() if key.startswith(WITH_REFERENCES)}
    for key, value in flatten(nest(task | given)).items():
        for reference in set(references_in(value)) - set(references_in(given)):
            raise UsageError(
                f"{key} holds {reference}, and a stored file may not ask for the value "
                "of a variable. If you trust it, add trust=true to the command"
                + (f", or {oslex.quote(f'{key}={value}')}" if value == reference else ".")
            )


def is_same_task(stored: str, named: str) -> bool:
    """Another version of the task, or the file that holds a function once given to `train`."""
    names = (ids.short_name(env_id) for env_id in (stored, named))
    return len({name.rpartition("-v")[0] or name for name in names}) == 1
