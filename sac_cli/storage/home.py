"""Keeping the user's home directory out of the files that people pass on."""

import re
from functools import partial
from typing import Any

from sac_cli.config import rules
from sac_cli.config.references import each_text

# In a checkpoint's settings. No other text there reads so, since a literal `${` is escaped.
_MARK = "${~}"


def without_home(value: Any, stand_in: str = "~") -> Any:
    home = rules.path("~")
    if home == home.parent or not home.is_absolute():  # A container's user may have none.
        return value
    # Not the end of a longer path, but after a flag such as -I.
    pattern = re.compile(rf"(?:(?<![\w.~-])|(?<=-\w)){re.escape(str(home))}(?![\w-]|\.\w)")
    return each_text(value, partial(pattern.sub, lambda _: stand_in))


def mark_home(settings: dict[str, Any]) -> Any:
    return without_home(settings, _MARK)


def with_home(settings: Any) -> Any:
    """The inverse of `mark_home`, with the home of whoever reads it."""
    return each_text(
        settings, lambda text: re.sub(r"(?<!\\)\$\{~\}", lambda _: str(rules.path("~")), text)
    )
