"""One run in the terminal: a progress bar, or plain lines when the output is a file or a pipe."""

from collections import deque
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sac_cli.cli.console import out, plain, show_command, show_note
from sac_cli.config import Config
from sac_cli.config.metric import Metric
from sac_cli.hydra_app.overrides import command
from sac_cli.hydra_app.trust import permission
from sac_cli.learners.backends import Backend
from sac_cli.reports.formatting import duration, figure, marked, percent
from sac_cli.runs.launch import Outcome
from sac_cli.training.events import Listener, Progress, Row

_SECONDS_BETWEEN_LINES = 10


class RunView(Listener):
    def __init__(self) -> None:
        self.resume_command: str | None = None  # Known once the run has begun.
        # No thread of its own: that would take the GIL from training.
        self._live = Live(console=out, auto_refresh=False, transient=True)
        self._history: deque[Progress] = deque(maxlen=60)
        self._printed_at: float | None = None
        self._last_evaluation: Row | None = None

    def started(self, config: Config, directory: Path, backend: Backend, step: int) -> None:
        self._total, self._metric = config.total_steps, config.metric
        self.resume_command = command("sac-train", {"resume": directory} | permission([config]))
        verb = f"Resuming at step {step:,}:" if step else "Training"
        title = f"{verb} {config.algo} on {config.env.id} for {self._total:,} steps"
        out.print(plain(f"{title}, seed {config.seed}"), style="bold")
        out.print(plain(f"Backend:   {backend.name} ({backend.reason})\nDirectory: {directory}"))
        if out.is_terminal:
            self._live.start()
            self._show(Progress(step, 0))

    def progressed(self, progress: Progress) -> None:
        self._history.append(progress)
        self._show(progress)

    def evaluated(self, row: Row) -> None:
        self._last_evaluation = row
        spread = f"{figure(row['return_mean'])} ± {marked(row['return_std'], row['cut_off'])}"
        judged = ""
        if self._metric.name.startswith("info/"):
            judged = f"  {self._metric.name} {figure(self._metric.of(row))}"
        out.print(
            plain(f"step {row['step']:>9,}  evaluation return {spread}{_beside(row)}{judged}")
        )

    def noted(self, text: str) -> None:
        show_note(text)

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()

    def conclude(self, outcome: Outcome) -> int:
        """Say how the run ended, and return the exit status."""
        self.close()
        summary = outcome.summary
        stopped_by = summary.get("stopped_by")
        change = f"change {stopped_by.partition('=')[0]}, perhaps to null" if stopped_by else ""
        if self.resume_command is None:
            advice = change or "add a larger total_steps="
            out.print(f"This run has already finished. To extend it, {advice}.")
        elif outcome.signal and summary["status"] == "interrupted":
            saved = f"Stopped and saved at step {summary['steps']:,}. Carry on with:"
            show_command(saved, self.resume_command)
            return 128 + outcome.signal
        out.print(
            f"\nFinished {summary['steps']:,} steps in {duration(summary['seconds'])} "
            f"({figure(summary['steps_per_second'])} steps/s)",
            style="bold green",
        )
        if stopped_by and self.resume_command:
            out.print(f"It stopped early, at {stopped_by}. To extend it, resume and {change}.")
        beside = _beside(self._last_evaluation) if self._last_evaluation else ""
        at = "" if summary["best_step"] is None else f", at step {summary['best_step']:,}"
        out.print(
            f"Final return: {marked(summary['final_return'], summary['final_cut_off'])}{beside}"
        )
        if (metric := outcome.config.metric) == Metric():
            out.print(
                f"Best return:  {marked(summary['best_return'], summary['best_cut_off'])}{at}"
            )
        else:
            out.print(plain(f"Best {metric.title}: {figure(summary['best_metric'])}{at}"))
        arguments = {"checkpoint": outcome.directory} | permission([outcome.config])
        show_command("Evaluate it with:", command("sac-eval", arguments))
        return 0

    def _show(self, now: Progress) -> None:
        first = self._history[0] if self._history else now
        speed = left = None
        if now.step > first.step:
            speed = (now.step - first.step) / (now.seconds - first.seconds)
            left = max(self._total - now.step, 0) / speed
        recent = {"length_mean": now.recent_length, "success_rate": now.recent_success}
        pace = f"{duration(left)} left  {figure(speed)} steps/s"
        learning = f"return {figure(now.recent_return)}{_beside(recent)}  α {figure(now.alpha)}"
        if out.is_terminal:
            bar = Table.grid(padding=(0, 1), expand=True)
            bar.add_column(ratio=1)
            bar.add_row(ProgressBar(self._total, now.step), f"{now.step / self._total:.0%}  {pace}")
            self._live.update(Group(bar, Text(learning, no_wrap=True)), refresh=True)
        elif self._printed_at is None:
            self._printed_at = now.seconds
        elif now.seconds - self._printed_at >= _SECONDS_BETWEEN_LINES:
            self._printed_at = now.seconds
            out.print(f"step {now.step:>9,}  {pace}  {learning}")


def _beside(row: Row) -> str:
    success = "" if row["success_rate"] is None else f"  success {percent(row['success_rate'])}"
    return f"  length {figure(row['length_mean'])}{success}"
