"""The arguments of the commands that have a few options and no configs."""

from collections.abc import Mapping
from typing import Any

from sac_cli.config.rules import Rule, checked
from sac_cli.errors import UsageError, did_you_mean
from sac_cli.hydra_app.overrides import single_values, split

REQUIRED = object()


def read_options(
    program: str,
    arguments: list[str],
    known: Mapping[str, tuple[Any, Rule]],
    section: str | None = None,
) -> dict[str, Any]:
    """`known` has each option's default and rule. Settings of `section` are gathered under it."""
    given = single_values(split(arguments))
    options: dict[str, Any] = {}
    if section:
        inside = [key for key in given if key.partition(".")[0] == section]
        options[section] = {key: given.pop(key) for key in inside}
    for key in given.keys() - known:
        hint = did_you_mean(key, known)
        raise UsageError(f"Unknown setting {key}.{hint} {program} --help lists the settings.")
    for key, (default, rule) in known.items():
        if key not in given and default is REQUIRED:
            raise UsageError(f"{program} needs {key}=PATH. {program} --help shows examples.")
        options[key] = checked(key, given[key], rule) if key in given else default
    return options
