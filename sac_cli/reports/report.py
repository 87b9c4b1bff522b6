"""Writing report.html, report.csv and curves.png."""

import base64
import csv
import io
import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from sac_cli.atomic import write_atomically
from sac_cli.config.metric import Metric
from sac_cli.errors import UsageError
from sac_cli.hydra_app.overrides import as_text
from sac_cli.reports.formatting import figure, marked, percent
from sac_cli.reports.plots import COLOURS, Curve, curves_figure, png, run_figure
from sac_cli.reports.ranking import Group, Ranking
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.home import without_home
from sac_cli.storage.tables import as_spreadsheet_text

_ENVIRONMENTS_DRAWN, _PANELS = 12, 24


def write_report(ranking: Ranking, directory: Path) -> Path:
    """Returns the page's path."""
    is_its_own = [result.path.resolve() for result in ranking.results] == [directory.resolve()]
    if RunDirectory(directory).metrics.exists() and not is_its_own:
        raise UsageError(f"{directory} holds a run, with its own curves.png. Choose another out=.")
    curves = png(ranking_figure(ranking)) if ranking.leaderboards else None
    diagnostics = None
    first, *others = ranking.results
    if not others and first.status != "unreadable":
        diagnostics = _diagnostics(RunDirectory(first.path))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, finalize=_shareable
    )
    templates.filters |= {"figure": figure, "marked": marked, "percent": percent}
    templates.filters |= {"base64": lambda data: base64.b64encode(data).decode()}
    page = templates.get_template("report.html").render(
        ranking=ranking,
        curves=curves,
        diagnostics=diagnostics,
        groups_drawn=len(COLOURS),
        environments_drawn=_ENVIRONMENTS_DRAWN,
    )
    files = {
        "report.html": page.encode(errors="replace"),
        "report.csv": _table(ranking).encode(errors="replace"),
        "curves.png": diagnostics or curves or _nothing_to_draw(),
    }
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_atomically(directory / name, content)
    except OSError as error:
        raise UsageError(f"Cannot write in {directory}: {error.strerror}. Add out=DIR.") from None
    return directory / "report.html"


def _shareable(value: Any) -> Any:
    return without_home(str(value)) if isinstance(value, Path) or type(value) is str else value


def ranking_figure(ranking: Ranking) -> Figure:
    """For each environment the metric, and then any return, success rate and logged values."""
    panels = []
    for board in ranking.leaderboards[:_ENVIRONMENTS_DRAWN]:
        groups = board.groups[: len(COLOURS)]
        tables = [run.evaluations for group in groups for run in group.runs.values()]
        logged = (name for table in tables for name in table if name.startswith("info/"))
        names = dict.fromkeys((ranking.metric.name, "return", "success_rate", *logged))
        for metric in map(Metric, list(names)[: max(_PANELS // len(ranking.leaderboards), 1)]):
            curves = [curve_of(group, metric.column) for group in groups]
            if metric.name == "return" or any(np.isfinite(curve.mean).any() for curve in curves):
                panels.append((board.name, f"evaluation {metric.title}", curves))
    return curves_figure(panels)


def _diagnostics(run: RunDirectory) -> bytes | None:
    try:
        return png(run_figure(run))
    except (OSError, TypeError, ValueError, csv.Error):  # It has not begun, or lost a table.
        return None


def _nothing_to_draw() -> bytes:
    empty = Figure(figsize=(4, 1))
    empty.text(0.5, 0.5, "No run has finished.", ha="center")
    return png(empty)


def curve_of(group: Group, drawn: str = "return_mean") -> Curve:
    """Over the steps at which every seed was evaluated. One that stopped early keeps its last."""
    runs = list(group.runs.values())
    tables = [run.evaluations for run in runs]
    ends = [run.evaluations["step"][-1] if run.stopped_by else math.inf for run in runs]
    known = [(set(table["step"]), end) for table, end in zip(tables, ends, strict=True)]
    every = sorted({step for table in tables for step in table["step"]})
    steps = np.array([s for s in every if all(s in own or s > end for own, end in known)])

    def column(name: str) -> np.ndarray:
        absent = np.full(len(steps), np.nan)
        return np.array(
            [np.interp(steps, t["step"], t[name]) if name in t else absent for t in tables]
        )

    returns = column(drawn)
    spread = returns.std(axis=0, ddof=1) if len(tables) > 1 else None
    name = f"#{group.rank} {group.label}" + " (cut off)" * group.cut_off
    return Curve(name, steps, column("seconds").mean(axis=0), returns.mean(axis=0), spread)


def _table(ranking: Ranking) -> str:
    """A row for each group, and then one for each run that is not ranked."""
    keys = dict.fromkeys(key for group in ranking.groups for key in group.settings if key != "env")
    figures = ("seeds", "failed", "mean", "iqm", "ci_low", "ci_high", "cut_off")
    columns = ["env", "rank", *keys, *figures, "metric", "command", "status", "path", "cause"]
    rows: list[dict[str, Any]] = [
        group.settings | group.to_dict() | {"seeds": len(group.seeds), "status": "ranked"}
        for group in ranking.groups
    ]
    for result in ranking.left_out:
        env = result.config and result.config.env.id
        rows.append(
            {"env": env, "status": result.status, "path": str(result.path), "cause": result.cause}
        )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(without_home(row.get(column))) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict | bool):
        value = as_text("", value)
    return as_spreadsheet_text(value) if isinstance(value, str) else value
