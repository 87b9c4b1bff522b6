"""A ranking in the terminal."""

from rich.table import Table

from sac_cli.cli.console import out, plain
from sac_cli.reports.formatting import figure, marked, percent
from sac_cli.reports.ranking import Group, Ranking

_ROWS, _GAP = 20, 2  # The gap is between two columns.
_IDLE = {"failed": "0", "return": "", "success": percent(None)}  # Such columns are left out.


def _cells(group: Group) -> dict[str, str]:
    return {
        "seeds": str(len(group.seeds)),
        "failed": str(len(group.failed)),
        "mean": marked(group.score.mean, group.cut_off),
        "IQM": marked(group.score.iqm, group.cut_off),
        "95% interval": group.score.interval_text(),
        "return": "" if group.metric.name == "return" else figure(group.final_mean("return_mean")),
        "length": figure(group.final_mean("length_mean")),
        "success": percent(group.final_mean("success_rate")),
    }


def _show_table(groups: list[Group]) -> None:
    """Labels wrap only between settings. If one setting is too long for that, they go below."""
    rows, labels = [_cells(group) for group in groups], [plain(group.label) for group in groups]
    shown = [name for name in rows[0] if any(row[name] != _IDLE.get(name) for row in rows)]
    widths = [max(len(name), *(len(row[name]) for row in rows)) for name in shown]
    room = out.width - sum(width + _GAP for width in (len(str(len(groups))), *widths))
    has_room = max(len(word) for label in labels for word in ("settings", *label.split())) <= room
    table = Table(box=None, pad_edge=False)
    table.add_column("#", justify="right", no_wrap=True)
    if has_room:
        table.add_column("settings", overflow="fold")
    for name in shown:
        table.add_column(name, justify="right", no_wrap=True)
    for group, label, row in zip(groups, labels, rows, strict=True):
        settings = [label] if has_room else []
        table.add_row(str(group.rank), *settings, *(row[name] for name in shown))
    out.print(table, soft_wrap=False)
    if not has_room:
        for group, label in zip(groups, labels, strict=True):
            out.print(f"#{group.rank}: {label}", soft_wrap=False)


def show_ranking(ranking: Ranking) -> None:
    for leaderboard in ranking.leaderboards:
        out.print(plain(f"\n{leaderboard.name}: final {ranking.metric.title}"), style="bold")
        _show_table(leaderboard.groups[:_ROWS])
        if len(leaderboard.groups) > _ROWS:
            out.print(
                f"... and {len(leaderboard.groups) - _ROWS:,} more, all in sac-report's files."
            )
        out.print(leaderboard.verdict)
    if ranking.left_out:
        out.print("\nNot ranked", style="bold")
    others = 0
    for result in ranking.left_out:
        others += result.status not in ("failed", "unreadable")
        if result.status in ("failed", "unreadable") or others <= _ROWS:
            out.print(plain(f"{result.path}: {result.status}. {result.cause}".rstrip()))
    if others > _ROWS:
        out.print(f"... and {others - _ROWS:,} more that have not finished or have no return.")
