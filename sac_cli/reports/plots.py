"""Learning curves, drawn without pyplot so that no window or global state is involved."""

import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import EngFormatter, MaxNLocator

from sac_cli.atomic import write_atomically
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.home import without_home
from sac_cli.storage.tables import read_scalars, read_table

# Okabe and Ito's colours, which colour-blind readers can tell apart, without their pale yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_LOGGED_DRAWN = 9


@dataclass(frozen=True)
class Curve:
    """A group's evaluations: the mean over its seeds, and a band if there are several."""

    label: str
    steps: np.ndarray
    seconds: np.ndarray
    mean: np.ndarray
    half_width: np.ndarray | None


def draw_run(directory: RunDirectory) -> None:
    write_atomically(directory.curves, png(run_figure(directory)))


def run_figure(directory: RunDirectory) -> Figure:
    metrics, evaluations = read_table(directory.metrics), read_table(directory.evaluations)
    extra = [name for name in evaluations if name.startswith("info/")][:_LOGGED_DRAWN]
    if any(np.isfinite(table.get("success_rate", [])).any() for table in (metrics, evaluations)):
        extra.insert(0, "success_rate")
    custom: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for step, values in read_scalars(directory) if directory.logged.exists() else ():
        for name in (name for name in values if name.startswith("custom/")):
            custom[name]["step"].append(step)
            custom[name][name].append(values[name])
    logged = list(custom)[:_LOGGED_DRAWN]
    rows = 2 + math.ceil((len(extra) + len(logged)) / 3)
    figure = Figure(figsize=(12, 3.2 * rows))
    margins = {"top": 1 - 0.12 / rows, "bottom": 0.16 / rows, "wspace": 0.24, "hspace": 0.36}
    figure.subplots_adjust(left=0.06, right=0.98, **margins)
    returns, critics, policy, q, alpha, entropy, *spare = figure.subplots(rows, 3).flat

    def draw(axes: Axes, title: str, *lines: tuple[dict[str, list[float]], str, str]) -> None:
        style(axes, title, "steps")
        for colour, (table, column, label) in zip(COLOURS, lines, strict=False):
            steps, values = np.array(table.get("step", [])), np.array(table.get(column, []))
            known = ~np.isnan(values)
            if known.any():
                marker = "." if known.sum() < 30 else None
                axes.plot(steps[known], values[known], color=colour, label=label, marker=marker)
        if not axes.lines:
            axes.text(0.5, 0.5, "no data", transform=axes.transAxes, ha="center", color="grey")

    training = (metrics, "episode_return", "training")
    cut_off = any(count > 0 for count in evaluations.get("cut_off", []))
    evaluated = "evaluation (cut off)" if cut_off else "evaluation"
    draw(returns, "Return", training, (evaluations, "return_mean", evaluated))
    draw(critics, "Critic losses", (metrics, "q_loss", "Q"), (metrics, "value_loss", "V"))
    draw(policy, "Policy loss", (metrics, "policy_loss", ""))
    draw(q, "Mean Q", (metrics, "q", ""))
    draw(alpha, "Temperature α", (metrics, "alpha", ""))
    draw(entropy, "Entropy (nats)", (metrics, "entropy", "entropy"))
    if (target := directory.read_summary().get("target_entropy")) is not None:
        entropy.axhline(target, color=COLOURS[1], linestyle="--", label="target")
    for axes, name in zip(spare, extra, strict=False):
        title = "Success rate" if name == "success_rate" else name
        draw(axes, title, (metrics, name, "training"), (evaluations, name, "evaluation"))
    for axes, name in zip(spare[len(extra) :], logged, strict=False):
        draw(axes, name, (custom[name], name, ""))
    for axes in spare[len(extra) + len(logged) :]:
        axes.remove()
    for axes in (returns, critics, entropy, *spare[: len(extra)]):
        if axes.lines:
            axes.legend(frameon=False)
    return figure


def curves_figure(panels: Sequence[tuple[str, str, Sequence[Curve]]]) -> Figure:
    """A row for each title and quantity: against steps, and against seconds."""
    figure = Figure(figsize=(12, 4.4 * len(panels)), layout="constrained")
    rows = figure.subfigures(len(panels), 1, squeeze=False)[:, 0]
    for row, (title, quantity, curves) in zip(rows, panels, strict=True):
        by_steps, by_seconds = row.subplots(1, 2, sharey=True)
        draw_curves(by_steps, title, curves, "steps")
        draw_curves(by_seconds, "", curves, "seconds")
        by_steps.set_ylabel(literal(quantity))
        labels = [literal(curve.label) for curve in curves]
        columns = max(1, min(4, 130 // (8 + max(map(len, labels), default=0))))
        row.legend(by_steps.lines, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def draw_curves(axes: Axes, title: str, curves: Sequence[Curve], against: str) -> None:
    style(axes, title, against)
    for colour, curve in zip(COLOURS, curves, strict=False):
        x = curve.steps if against == "steps" else curve.seconds
        axes.plot(x, curve.mean, color=colour, marker="." if len(x) < 30 else None)
        if curve.half_width is not None:
            low, high = curve.mean - curve.half_width, curve.mean + curve.half_width
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)


def style(axes: Axes, title: str, x_label: str) -> None:
    axes.set_title(literal(title), loc="left", y=1)
    axes.set_xlabel(x_label)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    if x_label == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def literal(text: str) -> str:
    """A user's words on one short line. Between dollar signs Matplotlib would read TeX."""
    drawable = get_font(findfont(FontProperties())).get_char_index
    line = "".join(
        c if c.isprintable() and drawable(ord(c)) else ascii(c)[1:-1] for c in without_home(text)
    )
    return (line if len(line) <= 120 else line[:119] + "…").replace("$", r"\$")


def png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()
