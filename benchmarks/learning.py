"""The learning results behind docs/results.md.

python benchmarks/learning.py                 redraw the figures, and print every seed's return
python benchmarks/learning.py NAME DIR ...    first add the finished runs below DIR to results/NAME
"""

import csv
import shutil
import statistics
import sys
from pathlib import Path

from sac_cli.analysis.plots import png
from sac_cli.analysis.ranking import rank
from sac_cli.analysis.report import ranking_figure
from sac_cli.analysis.results import find_results
from sac_cli.runs.directory import RunDirectory

RESULTS = Path(__file__).parent / "results"
FIGURES = Path(__file__).parent.parent / "docs" / "figures"
COLUMNS = ("step", "return_mean", "return_std", "seconds")


def keep(name: str, roots: list[Path]) -> None:
    """Only the settings, the summary and the evaluations, which is all that a report reads."""
    for result in find_results(roots):
        if result.final_return is None:
            print(f"Not kept: {result.path} is {result.status}. {result.cause}")
            continue
        source = RunDirectory(result.path)
        kept = RunDirectory(RESULTS / name / str(len(list(RESULTS.glob(f"{name}/*")))))
        kept.path.mkdir(parents=True)
        shutil.copy(source.config, kept.config)
        shutil.copy(source.summary, kept.summary)
        rows = zip(*(result.evaluations[column] for column in COLUMNS), strict=True)
        with kept.evaluations.open("w") as file:
            rounded = ([f"{value:.7g}" for value in row] for row in rows)
            csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rounded])


def redraw(folder: Path) -> None:
    ranking = rank(find_results([folder]))
    FIGURES.mkdir(exist_ok=True)
    (FIGURES / f"{folder.name}.png").write_bytes(png(ranking_figure(ranking)))
    print(f"\n{folder.name}")
    for contest in ranking.contests:
        for group in contest.groups:
            runs = [group.runs[seed] for seed in group.seeds]
            returns = ", ".join(f"{run.final_return:.5g}" for run in runs)
            seconds = statistics.fmean(run.evaluations["seconds"][-1] for run in runs)
            print(f"  {group.command}")
            print(f"    {returns}: mean {group.score.mean:.5g}, {seconds:.0f} s a run")
        print(f"  {contest.verdict}")


if __name__ == "__main__":
    if sys.argv[1:]:
        keep(sys.argv[1], [Path(path) for path in sys.argv[2:]])
    for experiment in sorted(filter(Path.is_dir, RESULTS.iterdir())):
        redraw(experiment)
