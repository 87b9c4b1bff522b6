"""How `sac_plus` compares with `sac_v2`, and what its parts give, from the stored runs.

python benchmarks/recipe.py
"""

import math
from pathlib import Path
from statistics import fmean, geometric_mean

from sac_cli.analysis.plots import Curve
from sac_cli.analysis.ranking import rank
from sac_cli.analysis.report import curve_of
from sac_cli.analysis.results import find_results

RESULTS = Path(__file__).parent / "results"


def seconds_to(curve: Curve, goal: float) -> float:
    """Until the first evaluation at which the mean over the seeds has reached the goal."""
    return float(min(curve.seconds[curve.mean >= goal], default=math.inf))


def ratios(plus: Curve, base: Curve) -> dict[str, float]:
    goal = base.mean[-1]
    return {
        "return": plus.mean[-1] / goal,
        "seconds of the run": plus.seconds[-1] / base.seconds[-1],
        "seconds to sac_v2's return, over its run": seconds_to(plus, goal) / base.seconds[-1],
        "the same, over its first time there": seconds_to(plus, goal) / seconds_to(base, goal),
    }


def compare() -> None:
    tasks = {}
    for contest in rank(find_results([RESULTS / "sac_plus"])).contests:
        curves = {group.config.algo: curve_of(group) for group in contest.groups}
        tasks[contest.name] = ratios(curves["sac_plus"], curves["sac_v2"])
    print("sac_plus over sac_v2:", ", ".join(tasks), "and the geometric mean")
    for measure in next(iter(tasks.values())):
        values = [task[measure] for task in tasks.values()]
        print(f"  {measure:42}", *(f"{x:5.2f}" for x in (*values, geometric_mean(values))))


def parts() -> None:
    for contest in rank(find_results([RESULTS / "sac_plus_parts"])).contests:
        print(f"{contest.name}: the mean of all of a run's evaluations")
        for group in contest.groups:
            means = [fmean(group.runs[seed].evaluations["return_mean"]) for seed in group.seeds]
            each = ", ".join(f"{mean:.0f}" for mean in means)
            print(f"  {fmean(means):5.0f} ({each})  {group.label}")


if __name__ == "__main__":
    compare()
    parts()
