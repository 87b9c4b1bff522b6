"""metrics.csv and eval.csv."""

import csv
import io
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

METRICS_COLUMNS = (
    *("step", "episode_return", "episode_length", "success_rate", "episodes"),
    *("q_loss", "policy_loss", "value_loss", "alpha_loss", "q", "entropy", "alpha"),
    *("steps_per_second", "seconds"),
)
EVAL_COLUMNS = (
    *("step", "return_mean", "return_std", "return_min", "return_max", "length_mean"),
    *("success_rate", "episodes", "seconds"),
)


class Table:
    """A CSV file that grows by rows. A figure that does not exist is an empty cell."""

    def __init__(self, path: Path, columns: Sequence[str], keep_rows: int = 0) -> None:
        """Rows past `keep_rows` were written after the last save, and will come again."""
        self.path, self._columns = path, columns
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        kept = [line for line in lines[: 1 + keep_rows] if keep_rows and line.endswith(b"\n")]
        with path.open("ab") as file:
            file.truncate(sum(map(len, kept)))
        self.rows = len(kept) - 1
        if not kept:
            self.append(dict(zip(columns, columns, strict=True)))

    def append(self, row: Mapping[str, Any]) -> None:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(row.get(name) for name in self._columns)
        with self.path.open("ab") as file:
            file.write(line.getvalue().encode())
        self.rows += 1

    def sync(self) -> None:
        with self.path.open("ab") as file:
            os.fsync(file.fileno())


def is_appendable(path: Path) -> bool:
    try:
        columns = tuple(name for name in read_table(path) if not name.startswith("info/"))
    except (ValueError, csv.Error):
        return False
    return columns in (METRICS_COLUMNS, EVAL_COLUMNS, ())


def read_table(path: Path, last: int | None = None) -> dict[str, list[float]]:
    """Columns by name, with NaN for empty cells. A last row that is half written is left out."""
    text = path.read_text("utf-8-sig")
    header, *rows = list(csv.reader(io.StringIO(text[: text.rfind("\n") + 1]))) or [[]]
    rows = [row for row in rows[-(last or 0) :] if len(row) == len(header)]
    return {
        name: [float(row[index]) if row[index] else math.nan for row in rows]
        for index, name in enumerate(header)
    }
