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
from statistics import fmean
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
    "sac_plus_elsewhere": "algo=sac_plus",
    "sac_plus_longer": "algo=sac_plus",
    "sac_plus_parts": "the recipe",
    "small_tasks": "the preset",
    "target_smoothing": "tau=0.005",
    "temperature": "alpha=learned",
}
# How each published source is drawn, and what a legend calls it.
MARKS = {"reference": ("ks", "the reference"), "FlashSAC": ("k^", "FlashSAC")}
BESIDE_THE_LEADER = ("sac_plus", "sac_plus_longer")  # The others have only the reference.

Row = dict[str, str]


@dataclass
class Group:
    """The seeds of one setting. `returns` and `seconds` have a row for each seed."""

    label: str
    runs: list[Row]
    steps: np.ndarray
    returns: np.ndarray
    seconds: np.ndarray

    def minutes_to(self, goal: float) -> list[float]:
        """For each seed, until its first evaluation that reaches the goal."""
        pairs = zip(self.seconds, self.returns, strict=True)
        return [min(seconds[returns >= goal], default=math.inf) / 60 for seconds, returns in pairs]

    def slumps(self, after: int) -> np.ndarray:
        """For each seed and later evaluation, whether it is below half of the best so far."""
        best = np.maximum.accumulate(self.returns, axis=1)
        return (self.returns < best / 2)[:, self.steps > after]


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


def draw_published(axes: Axes, env: str, until: float, source: str) -> None:
    rows, (mark, label) = split(published(env, until), "source").get(source, []), MARKS[source]
    for row in rows:
        point = int(row["step"]), float(row["mean"]), float(row["std"] or 0)
        axes.errorbar(*point, fmt=mark, capsize=4 if row["std"] else 0, label=label)


def draw_peer(axes: Axes, env: str) -> None:
    """The reference's curve, in the minutes that SBX's SAC would take for its steps."""
    costs = split(split(read(RESULTS / "step_costs.csv"), "env")[env], "contender")
    minutes = float(costs["SBX SAC"][0]["milliseconds"]) / 60_000
    rows = split(published(env, math.inf), "source")["reference"]
    points = [(int(row["step"]) * minutes, float(row["mean"])) for row in rows]
    axes.plot(*zip(*points, strict=True), "ks:", label="the reference, at SBX's cost of a step")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def draw_panel(axes: Axes, env: str, groups: list[Group], against: str, labels: list[str]) -> None:
    colours = dict(zip(labels, COLOURS * len(labels), strict=False))
    for group in groups:
        seconds = group.seconds.mean(0)
        x = {"steps": group.steps, "seconds": seconds, "minutes": seconds / 60}[against]
        mean, colour = group.returns.mean(0), colours[group.label]
        axes.plot(x, mean, color=colour, label=group.label, marker="." if len(x) < 30 else None)
        if len(group.runs) > 1:
            std = group.returns.std(0, ddof=1)
            axes.fill_between(x, mean - std, mean + std, color=colour, alpha=0.15, linewidth=0)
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
        if axis == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            for source in MARKS if name in BESIDE_THE_LEADER else ["reference"]:
                draw_published(axes, env, max(group.steps[-1] for group in groups), source)
        elif axis == "minutes":
            draw_peer(axes, env)
        legend |= dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    order = [label for label in dict.fromkeys((*labels_of(tasks), *legend)) if label in legend]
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


def describe_recipe(experiments: dict[str, Tasks]) -> None:
    """Only its runs are drawn against minutes: the baseline's are from a faster machine."""
    tasks = {
        env: [group for group in groups if "sac_plus" in group.label]
        for env, groups in experiments["sac_plus"].items()
    }
    draw("sac_plus_minutes", tasks, "minutes")
    print("\nMinutes to 5,000 on Humanoid:", listed(tasks["Humanoid-v4"][0].minutes_to(5000)))
    for env, groups in experiments["sac_plus_longer"].items():
        for group in groups:
            slumps = group.slumps(after=100_000)
            print(
                f"{env}, {group.steps[-1]:,.0f} steps: {listed(slumps.sum(1))} of "
                f"{slumps.shape[1]} evaluations are below half of the best so far"
            )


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
    describe_recipe(experiments)
    print("\nStable-Baselines3, every 10000 steps")
    for env, rows in split(read(RESULTS / "stable_baselines3.csv"), "env").items():
        print(f"  {env}: {listed(float(row['return_mean']) for row in rows)}")


if __name__ == "__main__":
    main(sys.argv[1:])
