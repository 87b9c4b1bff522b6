"""What the follower asks of a tracker. Each has a module with `Client(run, id or None)`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sac_cli.config.schema import Settings
from sac_cli.storage.tables import Scalars


@dataclass(frozen=True)
class TrackedRun:
    directory: Path
    name: str
    settings: Settings
    sweep: Path | None  # The directory of the one that it belongs to.
    label: str | None  # Its `name=`.

    @property
    def job(self) -> str | None:
        """Its directory within the sweep's."""
        return self.directory.relative_to(self.sweep).as_posix() if self.sweep else None

    @property
    def group(self) -> str | None:
        return " ".join(filter(None, (self.label, self.sweep.name))) if self.sweep else None


class Client(Protocol):
    id: str
    place: str  # The project that holds the run. Rows that went to another are sent again.

    def send(self, rows: Sequence[Scalars]) -> None: ...

    def finish(self, results: dict[str, Any]) -> None: ...
