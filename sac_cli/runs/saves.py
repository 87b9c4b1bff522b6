"""The `resume/` folder: one state file, and the replay buffer in append-only segments.

A save writes segments for the new transitions, then replaces the state file, which lists the
segments that belong to it. Until that one rename the previous save stands, whole.
"""

from pathlib import Path
from typing import Protocol

from sac_cli.runs.files import read_metadata, read_state, write_state
from sac_cli.state import State

_MAX_SEGMENT_ROWS = 5_000  # Bounds the memory that saving and loading need beside the buffer.


class Segmented(Protocol):
    capacity: int
    copies: int
    count: int

    @property
    def oldest(self) -> int: ...

    def segment(self, start: int, stop: int) -> State: ...

    def load_segment(self, start: int, segment: State) -> None: ...


class Saves:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.state_file = folder / "state.safetensors"
        self._segments: list[tuple[int, int]] = []

    def exists(self) -> bool:
        return self.state_file.exists()

    def peek(self) -> State:
        """The saved state without its arrays."""
        state: State = read_metadata(self.state_file)["state"]
        return state

    def write(self, state: State, replay: Segmented) -> None:
        self._folder.mkdir(exist_ok=True)
        segments = [(start, stop) for start, stop in self._segments if stop > replay.oldest]
        # The oldest segment is partly outdated. Short segments keep that part small.
        rows = min(_MAX_SEGMENT_ROWS, max(replay.capacity // 16, 1000))
        rows = max(rows - rows % replay.copies, replay.copies)
        try:
            for start in range(segments[-1][1] if segments else replay.oldest, replay.count, rows):
                stop = min(start + rows, replay.count)
                write_state(self._path(start, stop), replay.segment(start, stop))
                segments.append((start, stop))
            write_state(self.state_file, state | {"segments": segments})
        except OSError:  # Give the space back, but trust only the disk for which save stands.
            self._keep_only(self.peek()["segments"] if self.exists() else [])
            raise
        self._keep_only(segments)

    def read(self, replay: Segmented) -> State:
        """Refill the buffer, and return the rest."""
        state = read_state(self.state_file)
        self._segments = [(int(start), int(stop)) for start, stop in state["segments"]]
        for start, stop in self._segments:
            if not self._path(start, stop).exists():
                raise ValueError(f"{self._path(start, stop).name} is missing")
            replay.load_segment(start, read_state(self._path(start, stop)))
        return state

    def _path(self, start: int, stop: int) -> Path:
        return self._folder / f"replay-{start:012d}-{stop:012d}.safetensors"

    def _keep_only(self, segments: list[tuple[int, int]]) -> None:
        self._segments = segments
        kept = {self._path(*segment) for segment in segments}
        for path in {*self._folder.glob("replay-*"), *self._folder.glob(".*.partial")} - kept:
            path.unlink()
