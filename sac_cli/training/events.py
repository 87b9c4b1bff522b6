"""What a run reports. The console and the run's files listen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sac_cli.config import Config
from sac_cli.learners.backends import Backend
from sac_cli.state import State

Row = dict[str, Any]


@dataclass(frozen=True)
class Progress:
    step: int
    seconds: float
    recent_return: float | None = None  # This and the next two are means of ten episodes.
    recent_length: float | None = None
    recent_success: float | None = None
    alpha: float | None = None


class Listener:
    """Override what is of interest."""

    def started(self, config: Config, directory: Path, backend: Backend, step: int) -> None: ...

    def progressed(self, progress: Progress) -> None:
        """A few times a second."""

    def measured(self, row: Row) -> None:
        """A row for metrics.csv."""

    def evaluated(self, row: Row) -> None:
        """A row for eval.csv."""

    def improved(self, best: State) -> None:
        """The last evaluation was the best so far."""

    def noted(self, text: str) -> None:
        """Something that the user should know."""


class Broadcast(Listener):
    """Tells the listener that keeps the run's files, and then the views. A note goes out once.

    A view that raises is dropped, since it must not cost the run.
    """

    def __init__(self, writer: Listener, views: Sequence[Listener]) -> None:
        self._writer, self._views = writer, list(views)
        self._notes: set[str] = set()

    def started(self, config: Config, directory: Path, backend: Backend, step: int) -> None:
        self._tell("started", config, directory, backend, step)

    def progressed(self, progress: Progress) -> None:
        self._tell("progressed", progress)

    def measured(self, row: Row) -> None:
        self._tell("measured", row)

    def evaluated(self, row: Row) -> None:
        self._tell("evaluated", row)

    def improved(self, best: State) -> None:
        self._tell("improved", best)

    def noted(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            self._tell("noted", text)

    def _tell(self, event: str, *arguments: Any) -> None:
        getattr(self._writer, event)(*arguments)
        for view in list(self._views):
            try:
                getattr(view, event)(*arguments)
            except Exception as error:
                self._views.remove(view)
                self.noted(f"The display failed, and the run goes on without it: {error!r}")
