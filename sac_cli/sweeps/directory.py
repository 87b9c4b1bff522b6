"""A sweep's directory: a run directory for each job, written before any job starts."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sac_cli.atomic import write_atomically
from sac_cli.config import rules
from sac_cli.errors import UsageError
from sac_cli.storage.directory import SWEEP_FILE, RunDirectory
from sac_cli.storage.files import FORMAT_VERSION, check_version
from sac_cli.sweeps.job import Job


def is_sweep_directory(path: str) -> bool:
    return (rules.path(path) / SWEEP_FILE).is_file()


class SweepDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path / SWEEP_FILE

    def check_free(self) -> None:
        RunDirectory(self.path).check_free()
        if self.path.is_dir() and (jobs := self.jobs()):
            raise UsageError(f"{self.path} already holds {jobs[0].shown}. Choose another out=.")

    def check_same_study(self, arguments: dict[str, str] | None) -> None:
        """Free, or holding the search that these arguments define. See also `check_same_algo`."""
        stored = self.marking().get("arguments")
        if stored is None or arguments is None:
            return self.check_free()
        idle = {"device", "backend", "threads", "trust", "search", "track"}
        if "algo" not in stored:
            idle.add("algo")
        for key in sorted((stored.keys() | arguments.keys()) - idle):
            before, now = (str(each.get(key)).replace(", ", ",") for each in (stored, arguments))
            if before != now:
                theirs = f" ({stored[key]})" if key in stored else ""
                raise UsageError(
                    f"The study in {self.path} has another {key}{theirs}, and its trials must be "
                    "comparable. Repeat its command, or choose another out=."
                )
        return None

    def check_same_algo(self, algos: set[str]) -> None:
        """A study that did not name its algorithm had the default of its release."""
        if "algo" not in self.marking().get("arguments", ["algo"]) and (jobs := self.jobs()):
            theirs = jobs[0].read_config().algo
            if algos != {theirs}:
                raise UsageError(f"The study in {self.path} is of {theirs}. Add algo={theirs}.")

    def mark(self, **facts: Any) -> None:
        """Record its `kind`, its `jobs` at once, a study's `arguments`, or its jobs' `names`."""
        content = self.marking() | facts | {"format_version": FORMAT_VERSION}
        write_atomically(self._file, json.dumps(content).encode())

    def stored_jobs(self) -> int | None:
        jobs = self.marking().get("jobs")
        return jobs if type(jobs) is int and jobs > 0 else None

    def marking(self) -> dict[str, Any]:
        if not self._file.is_file():
            return {}
        try:
            content = dict(json.loads(self._file.read_bytes()))
        except (TypeError, ValueError, RecursionError):
            raise UsageError(f"{self._file} is unreadable. Resume the jobs one by one.") from None
        check_version(self._file, content.get("format_version"))
        return content

    def _names(self) -> dict[int, str]:
        """Each job's subdirectory, by its number. That is its name unless another was recorded."""
        folders = (path.name for path in self.path.glob("*") if path.is_dir())
        recorded = {int(n): str(name) for n, name in (self.marking().get("names") or {}).items()}
        tops = {Path(name).parts[0] for name in recorded.values()}
        names = {int(name): name for name in folders if name.isdecimal() and name not in tops}
        inside = {n: name for n, name in recorded.items() if is_inside(name)}
        return dict(sorted((names | inside).items()))

    def jobs(self) -> list[RunDirectory]:
        return [RunDirectory(self.path / name) for name in self._names().values()]

    def numbers(self) -> dict[Path, int]:
        """Each job's number, by its directory."""
        return {self.path / name: number for number, name in self._names().items()}

    def job(self, number: int) -> RunDirectory:
        return RunDirectory(self.path / self._names().get(number, str(number)))

    def next_number(self) -> int:
        return max(self._names(), default=-1) + 1

    def add(self, new: Sequence[Job], **facts: Any) -> None:
        """All of them or none. The mark comes last, so a grid half written is never resumed."""
        names = {str(j.number): j.directory.shown.relative_to(self.path).as_posix() for j in new}
        names = (self.marking().get("names") or {}) | {n: v for n, v in names.items() if n != v}
        made = []
        try:
            for job in new:
                job.directory.check_free()
                if not job.directory.path.exists():
                    job.directory.path.mkdir(parents=True)
                    made.append(job.directory.path)
                job.directory.write_config(job.config)
                job.directory.write_variable_names(job.variables)
            self.mark(names=names, **facts)
        except (OSError, UsageError):
            for path in made:
                shutil.rmtree(path)
            raise


def is_inside(subdirectory: str) -> bool:
    path = Path(subdirectory)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts
