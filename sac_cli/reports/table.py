"""Runs as one tidy table, for a notebook."""

import csv
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sac_cli.hydra_app.overrides import as_text
from sac_cli.reports.results import Result, find_results
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.tables import read_table

_COUNTS = ("step", "episodes", "cut_off")


def tidy_table(roots: Sequence[Path]) -> dict[str, list[Any]]:
    """A run without evaluations has one row. What a run lacks is None."""
    runs = [_columns(result) for result in find_results(roots)]
    table: dict[str, list[Any]] = {name: [] for run in runs for name in run}
    for run in runs:
        for name, cells in table.items():
            cells += run.get(name) or [None] * len(run["run"])
    return table


def _columns(result: Result) -> dict[str, list[Any]]:
    evaluations = result.evaluations
    if not evaluations:  # It has not finished.
        with suppress(OSError, ValueError, csv.Error):
            evaluations = read_table(RunDirectory(result.path).evaluations)
    rows = max(len(evaluations.get("step", ())), 1)
    settings = result.config.settings() if result.config else {}
    facts = {"run": str(result.path), "status": result.status} | {
        key: as_text("", value) if isinstance(value, list | dict) else value  # To be grouped by.
        for key, value in settings.items()
    }
    figures = {
        name: [None if math.isnan(x) else int(x) if name in _COUNTS else x for x in values]
        for name, values in evaluations.items()
    }
    is_last = {"is_last": [False] * (rows - 1) + [True]}
    return {name: [value] * rows for name, value in facts.items()} | figures | is_last
