"""A stored run is data. What it names is imported or resolved only at the user's word."""

import shlex
from collections.abc import Sequence

from sac_cli.config import Config, EnvConfig, rules
from sac_cli.config.references import references_in
from sac_cli.config.schema import ENCODER, KWARGS, Settings, nest
from sac_cli.envs import ids
from sac_cli.errors import UsageError


class NotPermitted(UsageError):
    reason = "The encoder is code that has to be imported, which a stored file may not ask for."

    def __init__(self, named: str) -> None:
        typed, self.named = shlex.quote(f"{ENCODER}={named}"), named
        super().__init__(
            f"{self.reason} If you trust it, add trust=true to the command, or {typed}"
        )


def pop_trust(typed: Settings) -> bool:
    return bool(rules.checked("trust", typed.pop("trust", False), rules.flag))


def permission(configs: Sequence[Config]) -> dict[str, str]:
    """What a command must add to use these stored runs."""
    code = ",".join(dict.fromkeys(c.env.id for c in configs if ids.names_code(c.env.id)))
    needs_trust = any(references_in(c.env.kwargs) or c.networks.encoder for c in configs)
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
