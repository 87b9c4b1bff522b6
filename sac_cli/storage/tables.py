"""metrics.csv, eval.csv, and logged.csv for what callbacks log."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sac_cli.atomic import write_atomically
from sac_cli.state import State
from sac_cli.storage import migration
from sac_cli.storage.directory import RunDirectory

METRICS_COLUMNS = (
    *("step", "episode_return", "episode_length", "success_rate", "episodes"),
    *("q_loss", "policy_loss", "value_loss", "alpha_loss", "q", "entropy", "alpha"),
    *("steps_per_second", "seconds"),
)
EVAL_COLUMNS = (
    *("step", "return_mean", "return_std", "return_min", "return_max", "length_mean"),
    *("success_rate", "episodes", "seconds", "cut_off"),
)
LOGGED_COLUMNS = ("step", "name", "value")


class Scalars(NamedTuple):
    """A row as TensorBoard and the trackers take it."""

    step: int
    values: dict[str, float]

    @staticmethod
    def of(section: str, row: Mapping[str, Any]) -> "Scalars":
        if section == "logged":
            return Scalars(int(row["step"]), {row["name"]: float(row["value"])})
        cells = {
            k: v for k, v in row.items() if k not in ("step", "seconds") and v not in (None, "")
        }
        return Scalars(int(row["step"]), {f"{section}/{k}": float(v) for k, v in cells.items()})


def read_scalars(directory: RunDirectory) -> Iterator[Scalars]:
    paths = {"train": directory.metrics, "eval": directory.evaluations, "logged": directory.logged}
    for section, path in paths.items():
        header, *rows = (_records(path) if path.exists() else []) or [[]]
        for row in (row for row in rows if len(row) == len(header)):
            yield Scalars.of(section, dict(zip(header, row, strict=True)))


class Table:
    """A CSV file that grows by rows. A figure that does not exist is an empty cell.

    Rows that the file will not take wait for the next try, and are part of a save meanwhile.
    """

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path, self._columns = path, columns
        self._rows, self._unwritten = 0, ""
        self._torn_at: int | None = None  # From where the next write must cut the file off.

    def open(self) -> None:
        """Rows past the save are dropped, and will come again."""
        kept = _records(self.path)[1 : 1 + self._rows] if self._rows and self.path.exists() else []
        content = "".join(map(_line, [self._columns, *kept])).encode(errors="backslashreplace")
        if self.path.exists() and self.path.read_bytes().startswith(content):
            self._torn_at = len(content)  # That can wait while a spreadsheet holds the file.
        else:
            write_atomically(self.path, content)
        self._rows = len(kept)

    def append(self, row: Mapping[str, Any]) -> None:
        self._unwritten += _line(row.get(name) for name in self._columns)
        self.flush()

    def flush(self, sync: bool = False) -> None:
        with self.path.open("ab") as file:
            if self._torn_at is None:
                self._torn_at = file.tell()
            else:
                file.truncate(self._torn_at)
            file.write(self._unwritten.encode())
            file.flush()
            self._rows += self._unwritten.count("\n")
            self._torn_at, self._unwritten = None, ""
            if sync:
                os.fsync(file.fileno())

    def write_beside(self) -> Path:
        """All its rows, also those that wait, in a file of their own."""
        copy = self.path.with_suffix(".whole.csv")
        write_atomically(copy, self.path.read_bytes()[: self._torn_at] + self._unwritten.encode())
        return copy

    def state(self) -> State:
        return {"rows": self._rows, "unwritten": self._unwritten}

    def load_state(self, state: State) -> None:
        self._rows, self._unwritten = int(state["rows"]), str(state["unwritten"])


def as_spreadsheet_text(text: str) -> str:
    """With an apostrophe wherever a spreadsheet would see a formula begin.

    Many locales split a CSV file's lines at semicolons, so a cell may begin in the middle too.
    """
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""", r"\1'", text)


def _line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)  # It quotes the characters of its own line ending, \r\n.
    return line.getvalue()[:-2] + "\n"


def _records(path: Path) -> list[list[str]]:
    """The header and the rows. A last row that is half written is left out."""
    text = path.read_bytes().decode("utf-8-sig")
    whole = io.StringIO(text[: text.rfind("\n") + 1], newline="")
    return migration.evaluations(list(csv.reader(whole)))


def is_appendable(path: Path) -> bool:
    try:
        header, *_ = _records(path) or [[]]
        columns = tuple(name for name in header if not name.startswith("info/"))
        if columns != LOGGED_COLUMNS:
            read_table(path)
    except (OSError, ValueError, csv.Error):
        return False
    return columns in (METRICS_COLUMNS, EVAL_COLUMNS, LOGGED_COLUMNS, ())


def read_table(path: Path, last: int | None = None) -> dict[str, list[float]]:
    """Columns by name, with NaN for empty cells."""
    header, *rows = _records(path) or [[]]
    rows = [row for row in rows[-(last or 0) :] if len(row) == len(header)]
    return {
        name: [float(row[index]) if row[index] else math.nan for row in rows]
        for index, name in enumerate(header)
    }
