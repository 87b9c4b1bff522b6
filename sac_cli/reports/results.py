"""Finding runs below some directories, and reading how each ended."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from csv import Error as CsvError
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from sac_cli.config import Config
from sac_cli.config.schema import Settings
from sac_cli.errors import UsageError
from sac_cli.storage.directory import LEADERS, SWEEP_FILE, RunDirectory
from sac_cli.storage.tables import read_table

# Each setting that may be `auto`, and the key of the summary that says what it came to.
_RESOLVED = {"backend": "backend", "her": "her", "observation.images": "images"}


@dataclass(frozen=True)
class Result:
    path: Path
    status: str  # The summary's, "not started", "unreadable", or why a finished run is not ranked.
    config: Config | None = None
    final_return: float | None = None
    cause: str = ""
    evaluations: dict[str, list[float]] = field(default_factory=dict)
    code: str | None = None  # The fingerprint of the user's code, or several joined by +.
    cut_off: bool = False  # Whether the last evaluation ended episodes that had no end.
    demos: str | None = None  # The digest of its demonstrations.
    stopped_by: str | None = None  # If it finished early.
    is_trial: bool = False  # Of a search, whose choice flatters the seeds that it saw.
    resolved: Settings = field(default_factory=dict)  # What each `auto` came to.

    def final(self, column: str) -> float | None:
        value = self.evaluations.get(column, [math.nan])[-1:]
        return value[0] if value and math.isfinite(value[0]) else None


def find_results(roots: Sequence[Path]) -> list[Result]:
    found: dict[Path, Path] = {}
    for root in roots:
        if not root.is_dir():
            raise UsageError(f"There is no directory {root}. Name one that has runs in it.")
        for path in _run_directories(root, set()):
            found.setdefault(path.resolve(), path)  # Roots may overlap.
    if not found:
        raise UsageError(
            f"There are no runs below {', '.join(map(str, roots))}. "
            "sac-train writes them to outputs/, or to its out=."
        )
    is_trial = cache(_holds_trials)
    return [
        replace(_read(RunDirectory(path)), is_trial=is_trial(path.absolute().parent))
        for path in found.values()
    ]


def _holds_trials(folder: Path) -> bool:
    """Whether it is in a search that has run its leaders again."""
    sweep = next((p for p in (folder, *folder.parents) if (p / SWEEP_FILE).is_file()), None)
    return sweep is not None and (sweep / LEADERS / SWEEP_FILE).is_file()


def _run_directories(path: Path, seen: set[Path], in_sweep: bool = False) -> Iterator[Path]:
    if path.resolve() in seen:  # Links may lead in a circle.
        return
    seen.add(path.resolve())
    try:
        entries = {entry.name: entry.is_dir() for entry in os.scandir(path)}
    except OSError:
        yield path  # To be listed as unreadable.
        return
    ours = entries.keys() & {"config.yaml", "summary.json", "metrics.csv", "eval.csv", "train.log"}
    is_run = len(ours) > 1 or (in_sweep and path.name.isdecimal())
    if is_run or (ours == {"config.yaml"} and _read(RunDirectory(path)).config):
        yield path
    folders = [name for name, is_dir in entries.items() if is_dir and not name.startswith(".")]
    for name in sorted(folders, key=lambda name: (name.isdecimal() and len(name), name)):
        if not (is_run and name in ("checkpoints", "resume", "tensorboard", "wandb")):
            yield from _run_directories(path / name, seen, SWEEP_FILE in entries)


def _read(directory: RunDirectory) -> Result:
    path = directory.path
    try:
        config, summary = directory.read_config(), directory.read_summary()
        if not summary and directory.metrics.exists():
            raise UsageError("It has no summary.json.")
        status = str(summary["status"]) if summary else "not started"
        code = summary.get("code") and str(summary["code"])
        resolved = {key: summary[name] for key, name in _RESOLVED.items() if name in summary}
        if isinstance(images := resolved.get("observation.images"), list):
            resolved["observation.images"] = _as_typed(images)
        if status == "running" and directory.is_abandoned():
            summary["error"], status = "Its process crashed or was killed.", "failed"
        if status != "finished":
            cause = str(summary.get("error") or "").partition("\n")[0]
            progress = f"At step {summary['steps']:,}." if summary.get("steps") else ""
            return Result(
                path, status, config, cause=cause or progress, code=code, resolved=resolved
            )
        if summary["final_return"] is None:
            return Result(path, status, config, cause="It was never evaluated (eval.episodes=0).")
        final_return, evaluations = (
            float(summary["final_return"]),
            read_table(directory.evaluations),
        )
        curve = [evaluations[column] for column in ("step", "return_mean", "seconds")]
        if not all(map(math.isfinite, [final_return, *curve[0], *curve[1], *curve[2]])):
            raise UsageError("Its returns are not all finite.")
        return Result(
            path,
            status,
            config,
            final_return,
            "",
            evaluations,
            code,
            bool(summary.get("final_cut_off")),
            summary.get("demos") and str(summary["demos"]),
            summary.get("stopped_by") and str(summary["stopped_by"]),
            resolved=resolved,
        )
    except UsageError as error:
        return Result(path, "unreadable", cause=str(error))
    except (OSError, LookupError, TypeError, ValueError, OverflowError, CsvError) as error:
        return Result(path, "unreadable", cause=f"Its summary.json or eval.csv: {error!r}")


def _as_typed(images: list[str]) -> bool | list[str]:
    """The value of `observation.images` that takes these parts for images."""
    keys = [".".join(re.findall(r"\['(.*?)'\]", name)) for name in images]
    return keys if keys and all(keys) else bool(images)
