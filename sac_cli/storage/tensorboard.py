"""TensorBoard events, which mirror the CSV files."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from sac_cli.storage.tables import read_table


class EventFile:
    def __init__(self, folder: Path, tables: Mapping[str, Path]) -> None:
        """Starts over from the rows that the tables hold, so a resume doubles no step."""
        folder.mkdir(exist_ok=True)
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.sac-cli"
        rows = [
            (section, dict(zip(columns, values, strict=True)))
            for section, columns in ((name, read_table(path)) for name, path in tables.items())
            for values in zip(*columns.values(), strict=True)
        ]
        now = time.time()
        start = now - max((row["seconds"] for _, row in rows), default=0)
        self._write(
            Event(wall_time=start, file_version="brain.Event:2"),
            # Tells a TensorBoard that is already open to drop what it read from the old file.
            Event(wall_time=start, step=0, session_log=SessionLog(status=SessionLog.START)),
            *(_event(section, row, start + row["seconds"]) for section, row in rows),
        )

    def append(self, section: str, row: Mapping[str, Any]) -> None:
        self._write(_event(section, row, time.time()))

    def _write(self, *events: Any) -> None:
        with self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())


def _event(section: str, row: Mapping[str, Any], wall_time: float) -> Any:
    event = Event(wall_time=wall_time, step=int(row["step"]))
    for name, value in row.items():
        if name not in ("step", "seconds") and value is not None and not math.isnan(value):
            event.summary.value.add(tag=f"{section}/{name}", simple_value=value)
    return event
