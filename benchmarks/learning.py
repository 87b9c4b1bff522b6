"""The figures and numbers of docs/results.md, from the tables in benchmarks/results.

python benchmarks/learning.py                  redraw the figures and print the numbers
python benchmarks/learning.py EXPERIMENT DIR   first add the finished runs below DIR to the tables
"""

import csv
import json
import math
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from scipy.stats import ttest_ind

RESULTS = Path(__file__).parent / "results"
FIGURES = Path(__file__).parent.parent / "docs" / "figures"
EVALUATION = ("step", "return_mean", "return_std", "seconds")
SCORED_EPISODES = {"pendulum": 50, "small_tasks": 100, "discrete": 100}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999999", "#000000")
# What to call the group that changes nothing, where that is not "algo=sac_v1".
UNCHANGED = {
    "discrete": "the preset",
    "sac_plus_longer": "algo=sac_plus",
    "sac_plus_parts": "the recipe",
    "sac_plus_small_tasks": "algo=sac_plus",
    "target_smoothing": "tau=0.005",
    "temperature": "alpha=learned",
}

Row = dict[str, str]


@dataclass
class Group:
    """The seeds of one setting. `returns` and `seconds` have a row for each seed."""

    label: str
    runs: list[Row]
    steps: np.ndarray
    returns: np.ndarray
    seconds: np.ndarray

    def seconds_to(self, goal: float) -> float:
        """Until the first evaluation at which the mean over the seeds has reached the goal."""
        return min(self.seconds.mean(0)[self.returns.mean(0) >= goal], default=math.inf)


Tasks = dict[str, list[Group]]


def read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def split(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[row[column]].append(row)
    return dict(parts)


def ask(command: str, *arguments: str) -> Any:
    program = Path(sys.executable).parent / command
    return json.loads(subprocess.check_output([program, *arguments, "json=true"]))


def add(experiment: str, root: Path) -> None:
    """A run replaces the one that has its experiment, settings and seed."""
    runs = read(RESULTS / "runs.csv")
    evaluations = split(read(RESULTS / "evaluations.csv"), "run")
    for summary in sorted(root.rglob("summary.json")):
        folder, outcome = summary.parent, json.loads(summary.read_text())
        if outcome["status"] != "finished" or outcome["final_return"] is None:
            print(f"Not added, as it has no final return: {folder}")
            continue
        with tempfile.TemporaryDirectory() as out:
            [report] = ask("sac-report", f"runs={folder}", f"out={out}")
        typed = shlex.split(report["command"])[1:]
        run = {
            "experiment": experiment,
            "env": report["env"],
            "settings": " ".join(word for word in typed if not word.startswith(("env=", "seed="))),
            "seed": str(report["seeds"][0]),
        }
        runs = [other for other in runs if not run.items() <= other.items()]
        score = ""
        if episodes := SCORED_EPISODES.get(experiment):
            last = folder / "checkpoints" / "last.safetensors"
            scored = ask("sac-eval", f"checkpoint={last}", f"episodes={episodes}", "seed=0")
            score = f"{scored['return_mean']:.7g}"
        number = str(max(map(int, evaluations)) + 1)
        runs.append({"run": number, **run, "score": score})
        evaluations[number] = [
            {"run": number} | {column: f"{float(row[column]):.7g}" for column in EVALUATION}
            for row in read(folder / "eval.csv")
        ]
    write(RESULTS / "runs.csv", runs)
    write(RESULTS / "evaluations.csv", [row for run in runs for row in evaluations[run["run"]]])


def load() -> dict[str, Tasks]:
    """Each group is labelled with the settings that not all groups of its task share."""
    evaluations = split(read(RESULTS / "evaluations.csv"), "run")

    def group(label: str, runs: list[Row]) -> Group:
        runs.sort(key=lambda run: int(run["seed"]))
        steps, returns, seconds = (
            np.array([[float(row[column]) for row in evaluations[run["run"]]] for run in runs])
            for column in ("step", "return_mean", "seconds")
        )
        return Group(label, runs, steps[0], returns, seconds)

    experiments: dict[str, Tasks] = defaultdict(lambda: defaultdict(list))
    for name, runs in split(read(RESULTS / "runs.csv"), "experiment").items():
        for env, of_env in sorted(split(runs, "env").items()):
            by_settings = split(of_env, "settings")
            shared = set.intersection(*(set(settings.split()) for settings in by_settings))
            for settings, seeds in by_settings.items():
                label = " ".join(word for word in settings.split() if word not in shared)
                label = label or UNCHANGED.get(name, "algo=sac_v1")
                experiments[name][env].append(group(label, seeds))
    return experiments


def published(env: str, until: float) -> list[Row]:
    rows = read(RESULTS / "published.csv")
    return [row for row in rows if row["env"] == env and int(row["step"]) <= until]


def draw_panel(axes: Axes, env: str, groups: list[Group], against: str, labels: list[str]) -> None:
    colours = dict(zip(labels, COLOURS * len(labels), strict=False))
    for group in groups:
        x = group.steps if against == "steps" else group.seconds.mean(0)
        mean, colour = group.returns.mean(0), colours[group.label]
        axes.plot(x, mean, color=colour, label=group.label, marker="." if len(x) < 30 else None)
        if len(group.runs) > 1:
            std = group.returns.std(0, ddof=1)
            axes.fill_between(x, mean - std, mean + std, color=colour, alpha=0.15, linewidth=0)
    if against == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for row in split(published(env, groups[0].steps[-1]), "source").get("reference", []):
            point = int(row["step"]), float(row["mean"]), float(row["std"] or 0)
            axes.errorbar(*point, fmt="ks", capsize=4, label="the reference")
    axes.set_title(env, loc="left")
    axes.set_xlabel(against)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def draw(name: str, tasks: Tasks, *against: str) -> None:
    """A panel for each task and horizontal axis, above one legend."""
    panels = [(env, groups, axis) for env, groups in tasks.items() for axis in against]
    rows, columns = math.ceil(len(panels) / 3), min(len(panels), 3)
    figure = Figure(figsize=(12, 0.9 + 3.4 * rows), layout="constrained")
    legend = {}
    for index, (env, groups, axis) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, index)
        draw_panel(axes, env, groups, axis, labels_of(tasks))
        legend |= dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    order = [label for label in (*labels_of(tasks), "the reference") if label in legend]
    handles = [legend[label] for label in order]
    figure.legend(handles, order, loc="outside lower center", ncols=3, frameon=False)
    figure.supylabel("evaluation return", fontsize="medium")
    figure.savefig(FIGURES / f"{name}.png", dpi=100)


def labels_of(tasks: Tasks) -> list[str]:
    return sorted({group.label for groups in tasks.values() for group in groups})


def listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.5g}" for value in values)


def describe(env: str, groups: list[Group]) -> None:
    best = max(groups, key=lambda group: group.returns[:, -1].mean())
    for group in groups:
        print(f"  {env} {group.label}, seeds {', '.join(run['seed'] for run in group.runs)}")
        figures = {
            "final": group.returns[:, -1],
            "best": group.returns.max(1),
            "last five": group.returns[:, -5:].mean(1),
            "mean of all": group.returns.mean(1),
            "sac-eval": [float(run["score"]) for run in group.runs if run["score"]],
            "seconds": group.seconds[:, -1],
        }
        for name, values in figures.items():
            if len(values):
                print(f"    {name:12}{fmean(values):8.5g}  ({listed(values)})")
        if len(group.runs) == 1:
            print(f"    every {group.steps[0]:.0f} steps: {listed(group.returns[0])}")
        elif group is not best and len(best.runs) > 1:
            test = ttest_ind(group.returns[:, -1], best.returns[:, -1], equal_var=False)
            print(f"    Welch's p = {test.pvalue:.2f} against {best.label}")
    for row in published(env, best.steps[-1]):
        print(f"  {env} {row['source']} at {row['step']}: {row['mean']} ± {row['std'] or '?'}")


def compare_recipe(tasks: Tasks) -> None:
    ratios = defaultdict(list)
    for groups in tasks.values():
        plus, base = (next(g for g in groups if algo in g.label) for algo in ("sac_plus", "sac_v2"))
        goal, seconds = base.returns.mean(0)[-1], base.seconds.mean(0)[-1]
        reached = plus.seconds_to(goal)
        ratios["return"].append(plus.returns.mean(0)[-1] / goal)
        ratios["seconds of the run"].append(plus.seconds.mean(0)[-1] / seconds)
        ratios["seconds to sac_v2's return, over its run"].append(reached / seconds)
        ratios["the same, over its first time there"].append(reached / base.seconds_to(goal))
    print("\nsac_plus over sac_v2:", ", ".join(tasks), "and the geometric mean")
    for name, values in ratios.items():
        print(f"  {name:42}", *(f"{x:5.2f}" for x in (*values, geometric_mean(values))))


def main(arguments: list[str]) -> None:
    if len(arguments) == 2 and Path(arguments[1]).is_dir():
        add(arguments[0], Path(arguments[1]))
    elif arguments:
        sys.exit(__doc__)
    experiments = load()
    for name, tasks in experiments.items():
        draw(name, tasks, *(["steps"] if len(tasks) > 1 else ["steps", "seconds"]))
        print(f"\n{name}")
        for env, groups in tasks.items():
            describe(env, groups)
    if len(labels_of(recipe := experiments["sac_plus"])) > 1:
        draw("sac_plus_seconds", recipe, "seconds")
        compare_recipe(recipe)
    print("\nStable-Baselines3, every 10000 steps")
    for env, rows in split(read(RESULTS / "stable_baselines3.csv"), "env").items():
        print(f"  {env}: {listed(float(row['return_mean']) for row in rows)}")


if __name__ == "__main__":
    main(sys.argv[1:])
