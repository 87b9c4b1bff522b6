"""References to environment variables, `${oc.env:NAME}`, whose values may be secrets.

Arguments for the user's code keep OmegaConf's spelling wherever they go: a reference stays a
reference, and a literal `${` is escaped. Values are looked up only to be handed to a constructor.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sac_cli.errors import UsageError, keep_secret

_OPENING = re.compile(r"(\\*)\$\{")
_INDEX = re.compile(r"\$\{sac\.index:(-?\d+)\}")


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def escape(text: str) -> str:
    return _OPENING.sub(lambda match: 2 * match[1] + "\\${", text)


def unescape(text: str) -> str:
    return _OPENING.sub(lambda match: match[1][: len(match[1]) // 2] + "${", text)


def interpolations(text: str) -> Iterator[str]:
    """Each outermost `${...}` that is not escaped."""
    end = 0
    for opening in _OPENING.finditer(text):
        if opening.start() >= end and len(opening[1]) % 2 == 0:
            depth, end = 1, opening.end()
            while depth and end < len(text):
                depth += (text[end] == "{") - (text[end] == "}")
                end += 1
            yield text[opening.end() - 2 : end]


def references_in(value: Any) -> list[str]:
    found: list[str] = []

    def gather(text: str) -> str:
        found.extend(interpolations(text))
        return text

    each_text(value, gather)
    return found


def resolve(tree: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """The values at these dotted keys, with interpolations filled in and escapes undone."""
    if not keys:
        return {}
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    key, values = keys[0], {}
    try:
        config = OmegaConf.create(tree)
        for key in keys:
            value = OmegaConf.select(config, key, throw_on_missing=True)
            is_container = OmegaConf.is_config(value)
            values[key] = OmegaConf.to_container(value, resolve=True) if is_container else value
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise UsageError(
            f"The ${{...}} in {error.full_key or key} does not resolve: {reason}."
        ) from None
    return values


def index_placeholder(offset: int | str = 0) -> str:
    """What `${sac.index:OFFSET}` gives. It stays as text until there is an instance to count."""
    return f"${{sac.index:{int(offset or 0)}}}"


def looked_up(arguments: Any, key: str = "env.kwargs") -> Any:
    for name in re.findall(r"oc\.env:\s*['\"]?(\w+)", repr(arguments)):
        keep_secret(os.environ.get(name, ""), f"${{oc.env:{name}}}")
    if "${" not in repr(arguments):
        return arguments
    section, name = key.split(".")
    return resolve({section: {name: arguments}}, [key])[key]


def with_index(arguments: Any, index: int) -> Any:
    def fill(text: str) -> Any:
        if whole := _INDEX.fullmatch(text):
            return index + int(whole[1])
        return _INDEX.sub(lambda match: str(index + int(match[1])), text)

    return each_text(arguments, fill)
