"""The tables of docs/speed.md. Linux only.

    python benchmarks/speed [PART ...] [--avx2] [--peers VENV] [--beside CHECKOUT] [--case NAME ...]

The peers are installed from PyPI into a virtual environment of their own on first use.
"""

import argparse
import os
from pathlib import Path

import around
import commands
import steps
import width
from racing import AVX2_ONLY, HERE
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
parser.add_argument("--avx2", action="store_true", help="keep every contender from using AVX-512")
parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv")
parser.add_argument("--beside", type=Path, help="another checkout, for the part `width`")
parser.add_argument("--case", nargs="*", default=[], help="only these rows of `width`")
options = parser.parse_args()
os.environ |= AVX2_ONLY if options.avx2 else {}
for name in options.parts or PARTS:
    PARTS[name]()
