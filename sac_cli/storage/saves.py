"""The `resume/` folder: the state, and the replay buffer in append-only segments.

A save writes segments for the new transitions, and then a state file that lists the segments which
belong to it. The save before it stays whole too, in case this one is damaged later.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from sac_cli.atomic import rename
from sac_cli.errors import UsageError
from sac_cli.state import State
from sac_cli.storage import migration
from sac_cli.storage.files import Damaged, read_state, write_state

T = TypeVar("T")

_MAX_SEGMENT_ROWS = 5_000  # Bounds the memory that saving and loading need beside the buffer.


class Segmented(Protocol):
    capacity: int
    copies: int
    count: int

    @property
    def oldest(self) -> int: ...

    def segment(self, start: int, stop: int) -> State: ...

    def load_segment(self, stop: int, segment: State) -> None: ...

    def clear(self) -> None: ...


class Saves:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.state_file = folder / "state.safetensors"
        self._previous_file = folder / "previous.safetensors"
        self._latest = self.state_file  # The file of the save that the run goes on from.
        self._segments: list[tuple[int, int]] = []
        self._previous_segments: list[tuple[int, int]] = []
        self.step: int | None = None  # Of that save.
        self.damage: str | None = None  # Why the newest save could not be used.

    def exists(self) -> bool:
        return self.state_file.exists() or self._previous_file.exists()

    def peek(self) -> State:
        """The saved state, without reading the buffer."""
        return self._first_whole(_read_save)

    def read(self, replay: Segmented) -> State:
        """Refill the buffer, and return the rest."""

        def load(path: Path) -> State:
            state = _read_save(path)
            replay.clear()
            for start, stop in state["segments"]:
                replay.load_segment(stop, migration.segment(*read_state(self._path(start, stop))))
            self._latest, self._segments, self.step = path, state["segments"], replay.count
            return state

        state = self._first_whole(load)
        self._previous_segments = self._listed_in(self._previous_file)
        return state

    def _first_whole(self, read: Callable[[Path], T]) -> T:
        for path in filter(Path.exists, (self.state_file, self._previous_file)):
            try:
                return read(path)
            except Damaged as error:
                self.damage = self.damage or error.fault
        raise UsageError(
            f"{self.damage} No earlier save is whole. Restore it from a copy, or start a new run "
            "from the checkpoints with init=."
        )

    def write(self, state: State, replay: Segmented) -> None:
        self._folder.mkdir(exist_ok=True)
        segments = [(start, stop) for start, stop in self._segments if stop > replay.oldest]
        # The oldest segment is partly outdated. Short segments keep that part small.
        rows = min(_MAX_SEGMENT_ROWS, max(replay.capacity // 16, 1000))
        rows = max(rows - rows % replay.copies, replay.copies)
        new = self._folder / ".next.partial"
        try:
            for start in range(segments[-1][1] if segments else replay.oldest, replay.count, rows):
                stop = min(start + rows, replay.count)
                write_state(self._path(start, stop), replay.segment(start, stop))
                segments.append((start, stop))
            write_state(new, state | {"segments": segments})
            if self._latest == self.state_file and self.step not in (None, replay.count):
                rename(self.state_file, self._previous_file)
                self._latest, self._previous_segments = self._previous_file, self._segments
            rename(new, self.state_file)
        except OSError:  # Give the space back, but trust only the disk for which saves stand.
            self._keep_only(self._listed_in(self.state_file) + self._listed_in(self._previous_file))
            raise
        self._latest, self._segments, self.step = self.state_file, segments, replay.count
        self._keep_only(segments + self._previous_segments)

    def _listed_in(self, path: Path) -> list[tuple[int, int]]:
        try:
            return list(_read_save(path)["segments"])
        except Damaged:
            return []

    def _path(self, start: int, stop: int) -> Path:
        return self._folder / f"replay-{start:012d}-{stop:012d}.safetensors"

    def _keep_only(self, segments: list[tuple[int, int]]) -> None:
        kept = {self._path(*segment) for segment in segments}
        for path in {*self._folder.glob("replay-*"), *self._folder.glob(".*.partial")} - kept:
            with suppress(PermissionError):  # Windows, while it is open. The next save tries again.
                path.unlink()


def _read_save(path: Path) -> State:
    state, version = read_state(path)
    try:
        state["segments"] = [(int(start), int(stop)) for start, stop in state["segments"]]
        return migration.save(state, version)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise Damaged(f"{path} is not a save from sac-train.") from None
