"""The kinds of environment id: registered, `module:Name`, `file.py:Class` and `<function>`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import oslex

from sac_cli.config import rules
from sac_cli.errors import UsageError


def file_and_name(env_id: str) -> tuple[Path, str] | None:
    file, _, name = env_id.rpartition(":")
    return (Path(file), name) if file.endswith(".py") else None


def with_full_path(named: str) -> str:
    located = file_and_name(named)
    return f"{rules.path(str(located[0])).absolute()}:{located[1]}" if located else named


def is_function(env_id: str) -> bool:
    return env_id.startswith("<")


def names_code(env_id: str) -> bool:
    """Whether making this environment imports something that the id names."""
    return ":" in env_id or is_function(env_id)


def short_name(env_id: str) -> str:
    """The id without its file or module, in characters that are safe in any directory name."""
    return safe(identity(env_id).rpartition(":")[2]) or "env"


def safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("._")


def is_gymnasiums_wrapper(name: str) -> bool:
    return name.removeprefix("gymnasium.wrappers.").isidentifier()


def wrapper_name(entry: rules.Wrapper) -> str:
    return entry if isinstance(entry, str) else str(entry[rules.TARGET])


def map_wrappers(
    entries: Sequence[rules.Wrapper], change: Callable[[str], str]
) -> list[rules.Wrapper]:
    """With each name changed, also those of the targets within a wrapper's arguments."""
    return [
        change(each) if isinstance(each, str) else _map_targets(each, change) for each in entries
    ]


def _map_targets(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_map_targets(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    has_target = isinstance(value.get(rules.TARGET), str)
    if not has_target or value.get(rules.RECURSIVE, True):
        value = {key: _map_targets(item, change) for key, item in value.items()}
    return value | {rules.TARGET: change(value[rules.TARGET])} if has_target else value


def imported_by(entries: Sequence[rules.Wrapper]) -> list[str]:
    """The names of all that building these wrappers imports."""
    names: list[str] = []

    def gather(name: str) -> str:
        names.append(name)
        return name

    map_wrappers(entries, gather)
    return names


def permitted(stored: str, typed: Sequence[str]) -> str | None:
    """The id to use for a stored one, or None if it names code that the user did not.

    A stored id is data, and only the user can have something imported. A file may have moved
    since, and a function been mended, so they count as the same under the same names.
    """
    if not names_code(stored) or stored in typed:
        return stored
    return next((env_id for env_id in typed if identity(env_id) == identity(stored)), None)


def identity(env_id: str) -> str:
    if is_function(env_id):
        return env_id.partition("#")[0]
    located = file_and_name(env_id)
    return f"{located[0].name}:{located[1]}" if located else env_id


def not_permitted(stored: Sequence[str]) -> UsageError:
    if any(map(is_function, stored)):
        return UsageError(
            f"The environment came from the Python function {stored[0]}. Pass that function "
            "again, as in train(function, resume=DIR), or give sac-eval env=FILE.py:NAME."
        )
    return UsageError(
        "The environment is code that has to be imported, which a stored file may not ask for. "
        "If you trust it, add trust=true to the command, or "
        f"{oslex.quote('env=' + ','.join(stored))}"
    )
