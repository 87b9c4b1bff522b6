"""Short ways to say a setting: `env=ID`, `alpha=0.2`, `networks=[400,300]`, `networks=small`."""

from collections.abc import Callable

from sac_cli.config import rules
from sac_cli.config.schema import ARGUMENTS, COMMAND_LINE_ONLY, Settings, flatten
from sac_cli.errors import UsageError


def expand(layer: Settings, choice: Callable[[str, object], Settings]) -> Settings:
    """As plain settings. `choice` gives a group's option. Those given plainly win."""
    chosen: Settings = {}
    plain: Settings = {}
    for key, value in flatten(layer).items():
        if key == "alpha" and is_fixed_alpha(value):
            chosen |= choice("alpha", "fixed") | {"alpha.value": value}
            if "alpha.value" in layer:
                raise UsageError(f"alpha={value} and alpha.value both set alpha. Keep one.")
        elif key == "networks" and isinstance(value, list):
            chosen["networks.hidden"] = value
        elif key in ("alpha", "networks"):
            chosen |= choice(key, value)
        elif key == "env":
            if "env.id" in layer:
                raise UsageError("env and env.id both name the environment. Keep one.")
            chosen["env.id"] = value
        elif key in COMMAND_LINE_ONLY:
            raise UsageError(f"{key} can be given only on the command line, not as a setting.")
        elif key not in ARGUMENTS or value is not None:
            plain[key] = value
    return chosen | plain


def is_fixed_alpha(value: object) -> bool:
    return isinstance(value, int | float) or rules.looks_like_a_number(value) or "${" in str(value)
