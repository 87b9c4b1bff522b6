"""What a run reports. The console and the run's files listen."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sac_cli.config import Config
from sac_cli.learners.backends import Backend
from sac_cli.state import Weights

Row = dict[str, Any]


@dataclass(frozen=True)
class Progress:
    step: int
    seconds: float
    recent_return: float | None  # The mean of the last ten episodes.
    alpha: float | None


class Listener:
    """Override what is of interest."""

    def started(self, config: Config, directory: Path, backend: Backend, step: int) -> None: ...

    def progressed(self, progress: Progress) -> None:
        """A few times a second."""

    def measured(self, row: Row) -> None:
        """A row for metrics.csv."""

    def evaluated(self, row: Row) -> None:
        """A row for eval.csv."""

    def improved(self, weights: Weights, step: int) -> None:
        """The last evaluation was the best so far."""

    def noted(self, text: str) -> None:
        """Something that the user should know."""
