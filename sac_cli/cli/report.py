"""sac-report"""

import json
from pathlib import Path
from typing import Any, NoReturn

from sac_cli.cli.console import err, out, plain, run_command

HELP = """
sac-report: rank runs by their last evaluation, and draw their learning curves.

It groups the runs by the settings in which they differ, seeds aside, and writes
report.html, report.csv and curves.png.

Examples
  sac-report runs=outputs/sweeps/2027-01-04_10-02-11_b7qe
  sac-report runs=[outputs/Hopper-v5,other/runs] out=comparison
  sac-report runs=outputs json=true

Settings
  runs=DIR       where to look for runs; several are written [a,b]
  out=DIR        where to write; by default DIR, or for several a new directory
  metric=NAME    return, success_rate, length or info/NAME, after min: if lower
                 is better; by default the runs' own eval.metric
  json=false     true prints the ranking as a JSON list and nothing else
"""


def main() -> NoReturn:
    run_command(HELP, _report)


def _report(arguments: list[str]) -> int:
    from sac_cli.cli.options import REQUIRED, read_options
    from sac_cli.cli.ranking_view import show_ranking
    from sac_cli.config import rules
    from sac_cli.config.metric import Metric
    from sac_cli.reports.ranking import rank
    from sac_cli.reports.report import write_report
    from sac_cli.reports.results import find_results
    from sac_cli.storage.directory import stamp
    from sac_cli.storage.home import without_home

    known = {
        "runs": (REQUIRED, _directories),
        "out": (None, rules.path),
        "json": (False, rules.flag),
        "metric": (None, Metric.parse),
        "trust": (False, rules.flag),
    }
    options = read_options("sac-report", arguments, known)
    roots = options["runs"]
    ranking = rank(find_results(roots), options["metric"])
    target = options["out"] or (
        roots[0] if len(roots) == 1 else Path("outputs", "reports", stamp())
    )
    page = write_report(ranking, target)
    if options["json"]:
        for result in ranking.left_out:
            err.print(plain(f"Not ranked: {result.path}: {result.status}. {result.cause}"))
        print(json.dumps(without_home([group.to_dict() for group in ranking.groups])))
    else:
        show_ranking(ranking)
        out.print(plain(f"\nWrote {page}, and report.csv and curves.png beside it."))
    return 0


def _directories(text: Any) -> list[Path]:
    """One path or `[a,b]`. A comma or a bracket is part of a name where such a directory exists."""
    from sac_cli.config.rules import path

    if path(text).is_dir() or not (text.startswith("[") and text.endswith("]")):
        return [path(text)]
    pieces, found = text[1:-1].split(","), []
    while pieces:
        names = [",".join(pieces[: end + 1]) for end in range(len(pieces))]
        paths = [path(name.strip().strip("'\"") or text) for name in names]
        end = max((index for index, joined in enumerate(paths) if joined.is_dir()), default=0)
        found.append(paths[end])
        del pieces[: end + 1]
    return found
