"""The suite in one picture: a row for each task, and a dot for each seed."""

import statistics
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

FILE = Path(__file__).parents[2] / "docs" / "figures" / "suite.png"
_LOWEST, _HIGHEST = -0.1, 1.4  # Scores beyond these are drawn at the edge.


def draw(scores: dict[str, list[float]], held_out: set[str]) -> None:
    names = sorted(scores, key=lambda name: statistics.fmean(scores[name]))
    figure = Figure((7, 1 + 0.2 * len(names)), layout="constrained")
    axes = figure.subplots()
    for is_held_out, colour, meaning in ((False, "C0", "tuned on"), (True, "C1", "held out")):
        rows = [row for row, name in enumerate(names) if (name in held_out) == is_held_out]
        dots = np.array([(score, row) for row in rows for score in scores[names[row]]])
        places = dots[:, 0].clip(_LOWEST, _HIGHEST)
        axes.scatter(places, dots[:, 1], color=colour, alpha=0.6, label=meaning, zorder=2)
    for anchor in (0, 1):
        axes.axvline(anchor, color="grey", linewidth=1)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(-1, len(names))
    axes.set_xlabel("0 is idle or random actions, 1 a good controller or a tuned preset")
    axes.set_title("With env= and total_steps= alone")
    axes.grid(axis="y", alpha=0.2)
    axes.legend(loc="upper left", bbox_to_anchor=(0.1, 1))
    figure.savefig(FILE, dpi=110)
