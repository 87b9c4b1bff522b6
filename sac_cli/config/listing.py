"""The settings for people to read: in `--help`, and as the table of docs/configuration.md.

`python -m sac_cli.config.listing` prints the table.
"""

import json

from sac_cli.config.rules import wanted_by
from sac_cli.config.schema import SETTINGS, Setting


def _default(setting: Setting) -> str:
    return json.dumps(setting.default, separators=(",", ":")).strip('"')


def help_lines() -> str:
    return "\n".join(f"  {f'{s.key}={_default(s)}':28} {s.help}" for s in SETTINGS)


def table() -> str:
    rows = [f"| `{s.key}` | `{_default(s)}` | {s.help} | {wanted_by(s.rule)} |" for s in SETTINGS]
    return "\n".join(["| Key | Default | Meaning | Takes |", "|---|---|---|---|", *rows])


if __name__ == "__main__":
    print(table())
