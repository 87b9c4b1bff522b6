"""The tables of docs/speed.md. Linux only.

    python benchmarks/speed [PART ...] [--peers VENV] [--beside CHECKOUT] [--case NAME ...]

The peers are installed from PyPI into a virtual environment of their own on first use.
`recipe` runs only by name: it replaces results/step_costs.csv, which must be from the same machine
as the runs in docs/results.md.
"""

import argparse
from pathlib import Path

import around
import commands
import steps
import width
from racing import HERE
from recipe import recipe
from shares import shares

PARTS = {
    "large": lambda: steps.against_peers(steps.LARGE, steps.install_peers(options.peers)),
    "small": lambda: steps.against_peers(steps.SMALL, steps.install_peers(options.peers)),
    "avx2": lambda: steps.held_to_avx2(steps.install_peers(options.peers)),
    "shares": shares,
    "solve": lambda: steps.solve(steps.install_peers(options.peers)),
    "recipe": lambda: recipe(steps.install_peers(options.peers)),
    "width": lambda: width.width(options.beside, options.case),
    "threads": steps.threads,
    "buffer": steps.buffer,
    "acting": around.acting,
    "start": commands.start_up,
    "commands": commands.commands,
    "sweep": commands.sweep,
    "report": commands.report,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv")
parser.add_argument("--beside", type=Path, help="another checkout, for the part `width`")
parser.add_argument("--case", nargs="*", default=[], help="only these rows of `width`")
options = parser.parse_args()
for name in options.parts or [name for name in PARTS if name != "recipe"]:
    PARTS[name]()
