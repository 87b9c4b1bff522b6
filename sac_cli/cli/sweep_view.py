"""A sweep in the terminal: one live table, or a line for each change when not on a terminal.

It only reads the jobs' directories, so it works whichever launcher runs them, and wherever.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sac_cli.analysis.figures import figure
from sac_cli.cli.console import out, plain
from sac_cli.compose.spelling import differences, label, typed_form
from sac_cli.errors import UsageError
from sac_cli.runs.directory import RunDirectory
from sac_cli.runs.tables import read_table

# In the order in which they are shown when not all fit.
_STYLES = {
    "running": "cyan",
    "failed": "red",
    "interrupted": "yellow",
    "waiting": "dim",
    "finished": "green",
}


class _Watched:
    def __init__(self, directory: RunDirectory, name: str, total_steps: int) -> None:
        self.directory, self.name, self.total_steps = directory, plain(name), total_steps
        self.status, self.step = "waiting", 0
        self.speed: float | None = None
        self.latest_return: float | None = None
        self._seen = directory.summary_stamp()  # An earlier attempt's status is no news.

    def refresh(self) -> None:
        with suppress(UsageError, OSError, LookupError, ValueError):  # Caught in mid-write.
            if (stamp := self.directory.summary_stamp()) != self._seen:
                summary = self.directory.read_summary()
                self._seen, self.status = stamp, summary["status"]
                self.step, self.speed = summary["steps"], summary["steps_per_second"]
                if summary["final_return"] is not None:
                    self.latest_return = summary["final_return"]
            if self.status == "running" and out.is_terminal:
                metrics = read_table(self.directory.metrics, last=50)
                self.step, self.speed = int(metrics["step"][-1]), metrics["steps_per_second"][-1]
                self.latest_return = [r for r in metrics["episode_return"] if not math.isnan(r)][-1]


@contextmanager
def watch(
    directories: Sequence[RunDirectory], at_once: int | None, stopping: Callable[[], bool]
) -> Iterator[None]:
    configs = [directory.read_config() for directory in directories]
    names = map(label, differences([typed_form(config.settings()) for config in configs]))
    jobs = list(map(_Watched, directories, names, (config.total_steps for config in configs)))
    pace = f", {min(at_once, len(jobs))} at once" if at_once else ""
    out.print(
        plain(f"Running {len(jobs)} job(s){pace}, in {directories[0].path.parent}"), style="bold"
    )
    live, done = Live(console=out, auto_refresh=False), threading.Event()

    def refresh() -> None:
        for job in jobs:
            before = job.status
            job.refresh()
            if job.status != before and not out.is_terminal:
                result = f"  return {figure(job.latest_return)}" * (job.status == "finished")
                out.print(f"job {job.directory.path.name}  {job.status:11} {job.name}{result}")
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
    room = max(out.height - 6, 3)
    urgent = sorted(jobs, key=lambda job: list(_STYLES).index(job.status))[:room]
    table = Table(box=None, pad_edge=False)
    table.add_column("job", justify="right")
    table.add_column("settings", no_wrap=True, max_width=max(out.width - 58, 12))
    table.add_column("status")
    table.add_column("progress")
    table.add_column("steps/s", justify="right")
    table.add_column("return", justify="right")
    for job in filter(set(urgent).__contains__, jobs):
        table.add_row(
            job.directory.path.name,
            job.name,
            Text(job.status, _STYLES[job.status]),
            ProgressBar(job.total_steps, job.step, width=14),
            figure(job.speed),
            figure(job.latest_return),
        )
    counts = Counter(job.status for job in jobs)
    return Group(table, ", ".join(f"{counts[s]} {s}" for s in _STYLES if counts[s]))
