"""A sweep in the terminal: one live table, or a line for each change when not on a terminal.

It only reads the jobs' directories, so it works whichever launcher runs them, and wherever.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sac_cli.cli.console import out, plain
from sac_cli.config.schema import Settings
from sac_cli.errors import UsageError
from sac_cli.reports.formatting import figure, marked, percent
from sac_cli.reports.labels import differences, label, shown, typed_form
from sac_cli.storage.tables import read_table
from sac_cli.sweeps.job import Job

# In the order in which they are shown when not all fit.
_STYLES = {
    "running": "cyan",
    "failed": "red",
    "interrupted": "yellow",
    "waiting": "dim",
    "finished": "green",
}


class _Watched:
    def __init__(self, job: Job, sweep: Path, settings: Settings) -> None:
        self.directory, self.total_steps = job.directory, job.config.total_steps
        self.place = plain(str(job.directory.shown.relative_to(sweep)))
        self.keys, self.name = list(map(plain, settings)), plain(label(settings))
        self.values = plain(" ".join(shown(key, value) for key, value in settings.items()))
        self.status, self.step = "waiting", 0
        self.speed: float | None = None
        self.latest: dict[str, float | None] = dict.fromkeys(("return", "length", "success"))
        self.cut_off, self.cause = False, ""
        # An earlier attempt's status is no news, unless that still goes on.
        self._seen = None if self.directory.is_held() else self.directory.summary_stamp()

    def refresh(self) -> None:
        with suppress(UsageError, OSError, LookupError, ValueError):  # Caught in mid-write.
            if (stamp := self.directory.summary_stamp()) != self._seen:
                summary = self.directory.read_summary()
                self._seen, self.status = stamp, summary["status"]
                self.cause = plain(summary.get("error") or "").partition("\n")[0]
                self.step, self.speed = summary["steps"], summary["steps_per_second"]
                if summary["final_return"] is not None:
                    self.cut_off = summary["final_cut_off"]
                    self._take(self.directory.evaluations, "return_mean", "length_mean")
            if self.status == "running" and out.is_terminal:
                metrics = self._take(self.directory.metrics, "episode_return", "episode_length")
                self.step, self.speed = int(metrics["step"][-1]), metrics["steps_per_second"][-1]

    def _take(self, path: Path, *columns: str) -> dict[str, list[float]]:
        table = read_table(path, last=50)
        for name, column in zip(self.latest, (*columns, "success_rate"), strict=True):
            self.latest[name] = next((x for x in table[column][::-1] if not math.isnan(x)), None)
        return table

    def figures(self) -> dict[str, str]:
        latest = self.latest
        shown = {
            "return": marked(latest["return"], self.cut_off),
            "length": figure(latest["length"]),
        }
        return shown | (
            {} if latest["success"] is None else {"success": percent(latest["success"])}
        )

    def line(self) -> str:
        figures = "  ".join(f"{name} {text}" for name, text in self.figures().items())
        outcome = {"finished": figures, "failed": self.cause}.get(self.status, "")
        return f"job {self.place}  {self.status:11} {self.name}  {outcome}".rstrip()


@contextmanager
def watch(
    sweep: Path, planned: Sequence[Job], at_once: int | None, stopping: Callable[[], bool]
) -> Iterator[None]:
    typed = [typed_form(job.config.settings()) for job in planned]
    varying = [
        {key: value for key, value in settings.items() if key in job.searched or key in differing}
        for job, settings, differing in zip(planned, typed, differences(typed), strict=True)
    ]
    jobs = [_Watched(job, sweep, settings) for job, settings in zip(planned, varying, strict=True)]
    pace = f", {min(at_once, len(jobs))} at once" if at_once else ""
    out.print(plain(f"Running {len(jobs)} job(s){pace}, in {sweep}"), style="bold")
    live, done = Live(console=out, auto_refresh=False), threading.Event()

    def refresh() -> None:
        for job in jobs:
            before = job.status
            job.refresh()
            if job.status != before and (job.status == "failed" or not out.is_terminal):
                out.print(job.line())
        if out.is_terminal:
            live.update(_table(jobs), refresh=True)

    def keep_refreshing() -> None:
        announced = False
        while not done.wait(0.5):
            if stopping() and not announced:
                announced = True
                out.print("Stopping: the running jobs are saving. Ctrl-C again ends them at once.")
            refresh()

    thread = threading.Thread(target=keep_refreshing, daemon=True)
    with live:
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            refresh()


def _table(jobs: Sequence[_Watched]) -> Group:
    room = max(out.height - 7, 3)
    urgent = sorted(jobs, key=lambda job: list(_STYLES).index(job.status))[:room]
    columns = dict.fromkeys(name for job in urgent for name in job.figures())
    width = max(out.width - 44 - 9 * len(columns), 12)
    names = {job: job.name.replace("env.kwargs.", "") for job in urgent}
    legend = []
    if max(map(len, names.values())) > width:  # It is the values that tell jobs apart.
        names = {job: job.values for job in urgent}
        legend = ["Settings: " + ", ".join(dict.fromkeys(key for job in jobs for key in job.keys))]
    table = Table(box=None, pad_edge=False)
    table.add_column("job", justify="right")
    table.add_column("settings", no_wrap=True, max_width=width)
    table.add_column("status")
    table.add_column("progress")
    table.add_column("steps/s", justify="right")
    for name in columns:
        table.add_column(name, justify="right")
    for job in filter(names.__contains__, jobs):
        table.add_row(
            job.place,
            names[job],
            Text(job.status, _STYLES[job.status]),
            ProgressBar(job.total_steps, job.step, width=10),
            figure(job.speed),
            *(job.figures().get(name, "") for name in columns),
        )
    counts = Counter(job.status for job in jobs)
    return Group(table, *legend, ", ".join(f"{counts[s]} {s}" for s in _STYLES if counts[s]))
