"""Reading `key=value` arguments: Hydra's grammar for values, and paths as they are typed."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import oslex
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    Glob,
    IntervalSweep,
    Override,
    QuotedString,
    RangeSweep,
    Transformer,
)
from hydra.errors import HydraException

from sac_cli.config import spellings
from sac_cli.config.rules import path
from sac_cli.config.schema import ARGUMENTS, Settings, check_count_spelling
from sac_cli.envs import ids
from sac_cli.errors import UsageError

MAX_JOBS = 10_000
MAX_VALUE_LENGTH = 10_000

ALWAYS_PATHS = ("out", "resume", "checkpoint", "runs", "video", "record", "controller")
# Under -m a comma in these sweeps, unless the whole value names a file that exists.
PATHS_THAT_SWEEP = ("env", "env.id", "config", "init", "demos")


def split(arguments: Iterable[str]) -> dict[str, str]:
    """Each argument's key and its text. The last of a key wins, and `~key` has no text."""
    texts: dict[str, str] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        key = key.lstrip("+")  # Hydra's marks for a key that may be new, which none here needs.
        if not (equals or key.startswith("~")) or not key.lstrip("~") or key.startswith("-"):
            raise UsageError(
                f"Cannot read {argument!r}. Write settings as key=value, with no dashes before "
                "them and no spaces around the = sign. --help shows examples."
            )
        if not (value or key.startswith("~")):
            raise UsageError(f"{key}= has no value. Give one, with no space after the = sign.")
        texts.pop(key.lstrip("~"), None)
        texts[key] = "null" if key.startswith("~") else value
    return texts


def single_values(texts: Mapping[str, str]) -> Settings:
    settings = {}
    for key, text in texts.items():
        if key in ALWAYS_PATHS or key in PATHS_THAT_SWEEP:
            settings[key] = _path(key, text)
            continue
        values = choices(key, text)
        if is_sweep(key, text):
            raise UsageError(
                f"{key}={text} is several values. To sweep over them add -m to sac-train. "
                "Otherwise write a number without commas (0.99, 1_000_000), or a list as [a,b]."
            )
        settings[key] = values[0]
    return settings


def choices(key: str, text: str, options: Callable[[str], list[str]] = lambda _: []) -> list[Any]:
    """The values that one argument sweeps over, as Hydra's sweeper lists them."""
    if key in ALWAYS_PATHS or (key in PATHS_THAT_SWEEP and _exists(text)):
        return [_path(key, text)]
    if key in PATHS_THAT_SWEEP and not text.startswith(("glob(", "choice(")):
        return [_path(key, part) for part in text.split(",")]
    for part in text.split(","):
        check_count_spelling(key, part)
    if tuples := spellings.tuples(text):
        return tuples
    override = _parse(key, text)
    if override is None:
        return [spellings.meaning(text)]
    if not override.is_sweep_override():
        value = _element(text) if re.search("['\"]", text) else override.value()
        return [_plain(value, words=key != "env.log_info")]
    if isinstance(glob := override.value(), Glob):
        return list(glob.filter(options(key)))
    if not override.is_discrete_sweep():
        raise UsageError(f"{key}={text} is not a list of values. It needs search=sac.")
    try:
        values = list(islice(override.sweep_iterator(Transformer.identity), MAX_JOBS + 1))
    except ValueError as error:
        raise UsageError(f"Cannot sweep over {key}={text}: {error}.") from None
    return [_plain(value) for value in values]


def texts_of(key: str, text: str, options: Callable[[str], list[str]]) -> list[str]:
    """The same, each as it would be typed."""
    values = choices(key, text, options)
    return [as_text(key, value) for value in values] if is_sweep(key, text) else [text]


@lru_cache(MAX_JOBS)
def _element(text: str) -> Any:
    """One value, with its quotes still known."""
    return OverridesParser.create().parse_rule(text, "element")


def ends_of(key: str, text: str) -> list[Any]:
    """The two ends of an interval in a search space, or of any other sweep all its values."""
    override = None if key in PATHS_THAT_SWEEP or spellings.tuples(text) else _parse(key, text)
    interval = override and override.value()
    return (
        [interval.start, interval.end]
        if isinstance(interval, IntervalSweep)
        else choices(key, text)
    )


def with_last_value_as_end(key: str, text: str) -> str:
    """For Optuna, which includes the end of a `range`. Hydra's grids and Python leave it out."""
    override = _parse(key, text) if "range(" in text and key not in PATHS_THAT_SWEEP else None
    sweep = override.value() if override else None
    if not isinstance(sweep, RangeSweep) or sweep.shuffle:
        return text
    if len(values := list(sweep.range())) == 1:
        return f"choice({values[0]})"
    return f"range({min(values)},{max(values)},{abs(sweep.step)})"


def is_sweep(key: str, text: str) -> bool:
    if key in ALWAYS_PATHS or key in PATHS_THAT_SWEEP or spellings.tuples(text):
        return text.startswith(("glob(", "choice(")) or len(choices(key, text)) > 1
    override = _parse(key, text)
    return override is not None and override.is_sweep_override()


@lru_cache(MAX_JOBS)
def _parsed(text: str) -> Override:
    return OverridesParser.create().parse_override(f"key={text}")


def _parse(key: str, text: str) -> Override | None:
    """None for a constructor's argument that is a path or other free text."""
    free_text = key == "name" or key.rpartition(".")[0].startswith(ARGUMENTS)
    if free_text and re.search(r"[/\\]|\.[A-Za-z]", text) and _exists(text):
        return None
    try:
        if len(text) > MAX_VALUE_LENGTH:
            raise UsageError(f"The value of {key} is over {MAX_VALUE_LENGTH:,} characters long.")
        return _parsed(text)
    except (HydraException, RecursionError):
        if free_text and not text.startswith(("[", "{")):
            return None
        raise UsageError(
            f"Cannot read the value in {key}={text}. Write a number, a word, or a list as [a,b]."
        ) from None


def _exists(text: str) -> bool:
    located = ids.file_and_name(text)
    return os.access(path(str(located[0]) if located else text), os.F_OK)


def _path(key: str, text: str) -> str | None:
    """Hydra's quotes are not needed, but those who know Hydra will type them."""
    if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"" and not _exists(text):
        return text[1:-1]
    return None if key in ("init", "demos") and text == "null" else text


def _plain(value: Any, words: bool = True) -> Any:
    """With `words`, text without quotes means what it does in a file."""
    if isinstance(value, list):
        return [_plain(item, words) for item in value]
    if isinstance(value, dict):
        return {_plain(key, False): _plain(item, words) for key, item in value.items()}
    if isinstance(value, QuotedString):
        return value.text
    return spellings.meaning(value) if words and isinstance(value, str) else value


def as_text(key: str, value: Any) -> str:
    """A value as it would be typed: the inverse of `single_values`."""
    if isinstance(value, str) and (key in ALWAYS_PATHS or key in PATHS_THAT_SWEEP):
        return value
    if isinstance(value, list | tuple):
        return f"[{','.join(as_text('', item) for item in value)}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{as_text('', item)}" for name, item in value.items()) + "}"
    if isinstance(value, str):
        is_word = re.fullmatch(r"(?!(?i:true|false|null|inf|nan)$)[A-Za-z][\w./-]*", value, re.A)
        escaped = re.sub(r"(\\*)('|\Z)", lambda m: m[1] * 2 + "\\'" * len(m[2]), value)
        return value if is_word and spellings.meaning(value) == value else f"'{escaped}'"
    return "null" if value is None else str(value).lower()


def command(program: str, texts: Mapping[str, object], flags: Sequence[str] = ()) -> str:
    """A command line that is safe to paste into a POSIX shell, or on Windows into cmd.exe."""
    overrides = (key if key.startswith("~") else f"{key}={text}" for key, text in texts.items())
    return oslex.join([program, *flags, *overrides])
