"""TensorBoard events, which mirror the CSV files."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer import event_file_writer

from sac_cli.storage.tables import Scalars


class EventFile:
    """A new file for each start. An open TensorBoard freezes if the one that it reads goes away."""

    def __init__(self, folder: Path, step: int, earlier: Iterable[Scalars]) -> None:
        """Of the `earlier` rows it writes those at `step`, or all if the folder has lost them."""
        first = step if any(folder.glob("events.out.tfevents.*")) else 0
        # Looked up now, since W&B's sync_tensorboard replaces the class.
        self._writer = event_file_writer.EventFileWriter(str(folder))
        # Readers drop all from there on, since what came after the save will come again.
        start = SessionLog(status=SessionLog.START)
        self._writer.add_event(Event(wall_time=time.time(), step=first, session_log=start))
        for row in sorted((row for row in earlier if row.step >= first), key=lambda row: row.step):
            self.append(row.step, row.values)
        self._writer.flush()

    def append(self, step: int, values: Mapping[str, float]) -> None:
        event = Event(wall_time=time.time(), step=step)
        for tag, value in values.items():
            event.summary.value.add(tag=tag, simple_value=value)
        self._writer.add_event(event)
        self._writer.flush()  # Else its thread would write later, perhaps while a machine waits.

    def close(self) -> None:
        self._writer.close()
