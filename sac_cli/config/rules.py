"""Rules for single values. A rule returns the value in its proper type, or says what it wants."""

import json
import math
import os
import re
import reprlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sac_cli.errors import UsageError

Rule = Callable[[Any], Any]

TARGET, RECURSIVE = "_target_", "_recursive_"
Wrapper = str | dict[str, Any]  # A name, or that as its TARGET with its arguments.


class Wanted(Exception):
    """Raised by a rule, with a description of the values that it accepts."""


def checked(key: str, value: Any, rule: Rule) -> Any:
    try:
        return rule(value)
    except Wanted as wanted:
        shown = "empty" if value is None else reprlib.repr(value)
        hint = ""
        if looks_like_a_number(value):
            hint = " Write numbers without quotes or commas, as in 0.99 or 1_000_000."
        raise UsageError(f"{key} must be {wanted}, but it is {shown}.{hint}") from None


def wanted_by(rule: Rule) -> str:
    """The values that a rule accepts, in its own words."""
    try:
        rule(object())
    except Wanted as wanted:
        return str(wanted)
    return "anything"


def looks_like_a_number(value: Any) -> bool:
    """Text such as '0.2' or 0,99, which gets advice on how to write it."""
    return isinstance(value, str) and re.fullmatch(r"-?[\d.,_]+(e-?\d+)?", value) is not None


def _is_number(value: Any) -> bool:
    # The bound also refuses NaN, and numbers that float32 cannot hold.
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e38


def count(least: int, most: int = 2**63 - 1) -> Rule:
    """A whole number, which may be written 1e6."""

    def rule(value: Any) -> int:
        if not _is_number(value) or value != int(value) or value < least:
            raise Wanted(f"a whole number, {least} or more")
        if value > most:
            raise Wanted(f"at most {most:,}")
        return int(value)

    return rule


def number(wanted: str, accepts: Callable[[float], bool] = math.isfinite) -> Rule:
    def rule(value: Any) -> float:
        if not _is_number(value) or not accepts(value):
            raise Wanted(wanted)
        return float(value)

    return rule


positive = number("a number above 0", lambda x: x > 0)


def one_of(*choices: str) -> Rule:
    def rule(value: Any) -> Any:
        if value not in choices:
            raise Wanted("one of " + ", ".join(choices))
        return value

    return rule


def optional(rule: Rule) -> Rule:
    return lambda value: None if value is None else rule(value)


def either(first: Rule, second: Rule) -> Rule:
    def rule(value: Any) -> Any:
        for each in (first, second):
            with suppress(Wanted):
                return each(value)
        raise Wanted(f"{wanted_by(first)}, or {wanted_by(second).removeprefix('one of ')}")

    return rule


def one_or_several(each: Rule) -> Rule:
    """A value, or a list of up to 16."""

    def rule(value: Any) -> Any:
        with suppress(Wanted):
            if not isinstance(value, list | tuple):
                return each(value)
            if 1 <= len(value) <= 16:
                return tuple(map(each, value))
        raise Wanted(f"{wanted_by(each)}, or a list of such")

    return rule


def some_of(*choices: str) -> Rule:
    def rule(value: Any) -> tuple[str, ...]:
        if not isinstance(value, list | tuple) or not all(item in choices for item in value):
            raise Wanted(f"a list of any of {', '.join(choices)}")
        return tuple(choice for choice in choices if choice in value)

    return rule


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Wanted("true or false")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise Wanted("a name")
    return value


def caption(value: Any) -> str:
    """Free text on one line. YAML may have taken it for a number."""
    words = str(value) if isinstance(value, str | int | float) else ""
    if not words.strip() or re.search(r"[\x00-\x1f\x7f-\x9f]", words) or len(words) > 200:
        raise Wanted("a line of at most 200 characters")
    return words


def path(value: Any) -> Path:
    return Path(os.path.expanduser(text(value)))  # noqa: PTH111 (Path's own raises on "~typo")


def names(value: Any) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise Wanted("a list of names, such as [reward_ctrl,x_velocity]")
    return tuple(dict.fromkeys(items))


def widths(value: Any) -> tuple[int, ...]:
    wanted = Wanted("a list of 1 to 100 layer widths, such as [400,300]")
    if not isinstance(value, list | tuple) or not 1 <= len(value) <= 100:
        raise wanted
    try:
        return tuple(map(count(1), value))
    except Wanted:
        raise wanted from None


def _with_target(entry: Any) -> Any:
    """RL Baselines3 Zoo writes a wrapper as {NAME: its arguments}."""
    if isinstance(entry, dict) and len(entry) == 1 and TARGET not in entry:
        ((name, given),) = entry.items()
        return {TARGET: name} | (given or {})
    return entry


def wrapper_list(value: Any) -> tuple[Wrapper, ...]:
    entries = [value] if isinstance(value, str | dict) else value or []
    try:
        entries = list(map(_with_target, entries))
        for entry in entries:
            text(arguments(entry)[TARGET] if isinstance(entry, dict) else entry)
    except (Wanted, KeyError, TypeError):
        raise Wanted("a list of names, or of mappings with _target_ and arguments") from None
    return tuple(arguments(entry) if isinstance(entry, dict) else entry for entry in entries)


def arguments(value: Any) -> dict[str, Any]:
    """Keyword arguments, as plain data that comes back unchanged from a checkpoint."""
    wanted = Wanted("a mapping from names to numbers, text, lists and further such mappings")

    def has_text_keys(item: Any) -> bool:
        if isinstance(item, dict):
            return all(isinstance(key, str) and has_text_keys(item[key]) for key in item)
        return not isinstance(item, list | tuple) or all(map(has_text_keys, item))

    if not isinstance(value, dict) or not has_text_keys(value):
        raise wanted
    try:
        return dict(json.loads(json.dumps(value)))
    except TypeError:
        raise wanted from None
