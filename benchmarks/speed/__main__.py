"""The tables of docs/speed.md. Linux only.

    python benchmarks/speed [PART ...] [--peers VENV] [--beside CHECKOUT] [--case NAME ...]

The peers are installed from PyPI into a virtual environment of their own on first use.
"""

import argparse
from pathlib import Path

import around
import commands
import steps
import width
from racing import HERE
from recipe import recipe

PARTS = {
    "large": lambda: steps.against_peers(steps.LARGE, steps.install_peers(options.peers)),
    "small": lambda: steps.against_peers(steps.SMALL, steps.install_peers(options.peers)),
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
for name in options.parts or PARTS:
    PARTS[name]()
