"""The learning results behind docs/results.md.

python benchmarks/learning.py                 redraw the figures, and print every seed's return
python benchmarks/learning.py NAME DIR ...    first add the finished runs below DIR to results/NAME
"""

import csv
import json
import math
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure

from sac_cli.analysis.plots import draw_curves, png
from sac_cli.analysis.ranking import Group, Ranking, rank
from sac_cli.analysis.report import curve_of, ranking_figure
from sac_cli.analysis.results import Result, find_results
from sac_cli.compose.spelling import changes, label
from sac_cli.runs.directory import RunDirectory

RESULTS = Path(__file__).parent / "results"
FIGURES = Path(__file__).parent.parent / "docs" / "figures"
COLUMNS = ("step", "return_mean", "return_std", "seconds")
SCORED_EPISODES = {"pendulum": 50, "small_tasks": 100}


def keep(name: str, roots: list[Path]) -> None:
    """Only the settings, the summary and the evaluations, which is all that a report reads."""
    folder = RESULTS / name
    known = [result.config for result in find_results([folder])] if folder.exists() else []
    for result in find_results(roots):
        if result.final_return is None:
            print(f"Not kept: {result.path} is {result.status}. {result.cause}")
        elif result.config not in known:
            copy(result, RunDirectory(folder / str(len(known))), SCORED_EPISODES.get(name))
            known.append(result.config)


def copy(result: Result, kept: RunDirectory, episodes: int | None) -> None:
    source = RunDirectory(result.path)
    kept.path.mkdir(parents=True)
    shutil.copy(source.config, kept.config)
    shutil.copy(source.summary, kept.summary)
    rows = zip(*(result.evaluations[column] for column in COLUMNS), strict=True)
    with kept.evaluations.open("w") as file:
        rounded = ([f"{value:.7g}" for value in row] for row in rows)
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rounded])
    if episodes:
        last = result.path / "checkpoints" / "last.safetensors"
        command = [Path(sys.executable).parent / "sac-eval", f"checkpoint={last}", "json=true"]
        score = json.loads(subprocess.check_output([*command, f"episodes={episodes}", "seed=0"]))
        figures = {key: score[key] for key in ("return_mean", "return_std")}
        (kept.path / "score.json").write_text(json.dumps({"episodes": episodes} | figures) + "\n")


def panels(ranking: Ranking, against: str = "steps") -> Figure:
    """A small plot for each task, with the published curve where there is one."""
    with (RESULTS / "published.csv").open() as file:
        published = list(csv.DictReader(file))
    rows, columns = math.ceil(len(ranking.contests) / 3), min(len(ranking.contests), 3)
    figure = Figure(figsize=(12, 10.5 * rows / columns), layout="constrained")
    legends = {}
    for index, contest in enumerate(ranking.contests, start=1):
        axes = figure.add_subplot(rows, columns, index)
        groups = sorted(contest.groups, key=lambda group: group.label)  # The same colours in each.
        draw_curves(axes, contest.name, [*map(curve_of, groups)], against)
        for line, group in zip(axes.lines, groups, strict=True):
            line.set_label(group.label)
        points = [
            (float(row["step"]), float(row["mean"]), float(row["std"] or 0))
            for row in published
            if row["env"] == contest.name and int(row["step"]) <= groups[0].config.total_steps
            if against == "steps"
        ]
        if points:
            axes.errorbar(*zip(*points, strict=True), fmt="ks", capsize=4, label="published")
        if points or len(groups) > 1:
            handles, labels = axes.get_legend_handles_labels()
            legends[axes] = dict(zip(labels, handles, strict=True))
    if len({tuple(legend) for legend in legends.values()}) == 1 and len(legends) > 1:
        shared = legends[axes]
        figure.legend(shared.values(), shared, loc="outside lower center", ncols=3, frameon=False)
    else:
        for axes in legends:
            axes.legend(frameon=False, loc="upper left")
    return figure


def describe(group: Group) -> None:
    runs = [group.runs[seed] for seed in group.seeds]
    curves = [run.evaluations["return_mean"] for run in runs]
    scores = [path for run in runs for path in run.path.glob("score.json")]
    figures = {
        "final": [curve[-1] for curve in curves],
        "last five": [statistics.fmean(curve[-5:]) for curve in curves],
        "sac-eval": [json.loads(path.read_text())["return_mean"] for path in scores],
        "seconds": [run.evaluations["seconds"][-1] for run in runs],
    }
    print(f"  {group.command}")
    for name, values in figures.items():
        if values:
            each = ", ".join(f"{value:.5g}" for value in values)
            print(f"    {name:10}{statistics.fmean(values):8.5g}  ({each})")


def redraw(folder: Path) -> None:
    ranking = rank(find_results([folder]))
    if folder.name == "sac_plus_parts":  # Named by what was taken out.
        for group in ranking.groups:
            typed = changes(group.config).items()
            out = {key: value for key, value in typed if key in group.settings and key != "env"}
            group.label = label(out) or "the recipe"
    draw = panels if len(ranking.contests) > 1 else ranking_figure
    (FIGURES / f"{folder.name}.png").write_bytes(png(draw(ranking)))
    if folder.name == "sac_plus":
        (FIGURES / "sac_plus_seconds.png").write_bytes(png(panels(ranking, "seconds")))
    print(f"\n{folder.name}")
    for contest in ranking.contests:
        for group in contest.groups:
            describe(group)
        print(f"  {contest.verdict}")


if __name__ == "__main__":
    if sys.argv[1:]:
        keep(sys.argv[1], [Path(path) for path in sys.argv[2:]])
    for experiment in sorted(filter(Path.is_dir, RESULTS.iterdir())):
        redraw(experiment)
