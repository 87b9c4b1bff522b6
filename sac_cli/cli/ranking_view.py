"""A ranking in the terminal."""

from rich.table import Table

from sac_cli.analysis.figures import figure
from sac_cli.analysis.ranking import Ranking
from sac_cli.cli.console import out, plain

_ROWS = 20


def show_ranking(ranking: Ranking) -> None:
    for contest in ranking.contests:
        out.print(plain(f"\n{contest.name}: final return"), style="bold")
        table = Table(box=None, pad_edge=False)
        table.add_column("#", justify="right")
        table.add_column("settings", overflow="fold")
        for name in ("seeds", "mean", "IQM", "95% interval"):
            table.add_column(name, justify="right", no_wrap=True)
        for group in contest.groups[:_ROWS]:
            score = group.score
            figures = figure(score.mean), figure(score.iqm), score.interval_text()
            table.add_row(str(group.rank), plain(group.label), str(len(group.seeds)), *figures)
        out.print(table, soft_wrap=False)
        if len(contest.groups) > _ROWS:
            out.print(f"... and {len(contest.groups) - _ROWS:,} more, all in sac-report's files.")
        out.print(contest.verdict)
    if ranking.left_out:
        out.print("\nNot ranked", style="bold")
    others = 0
    for result in ranking.left_out:
        others += result.status not in ("failed", "unreadable")
        if result.status in ("failed", "unreadable") or others <= _ROWS:
            out.print(plain(f"{result.path}: {result.status}. {result.cause}".rstrip()))
    if others > _ROWS:
        out.print(f"... and {others - _ROWS:,} more that have not finished or have no return.")
