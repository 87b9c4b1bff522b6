"""References to environment variables, `${oc.env:NAME}`, whose values may be secrets.

`env.kwargs` keeps OmegaConf's spelling wherever it goes: a reference stays a reference, and a
literal `${` is escaped. The values are looked up only to be handed to the constructor.
"""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from sac_cli.errors import UsageError, keep_secret

_OPENING = re.compile(r"(\\*)\$\{")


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


def resolve(data: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """With every interpolation filled in, and the escapes undone."""
    if "${" not in repr(data):
        return data
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(data), resolve=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        key = f"{prefix}{error.full_key}"
        raise UsageError(f"The ${{...}} in {key} does not resolve: {reason}.") from None
    return dict(resolved)


def constructor_arguments(kwargs: dict[str, Any]) -> dict[str, Any]:
    for name in re.findall(r"oc\.env:\s*['\"]?(\w+)", repr(kwargs)):
        keep_secret(os.environ.get(name, ""), f"${{oc.env:{name}}}")
    return resolve(kwargs, "env.kwargs.")
