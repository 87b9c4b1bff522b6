"""A sweep's directory: a numbered run directory for each job, written before any job starts."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sac_cli.config import Config, rules
from sac_cli.errors import UsageError
from sac_cli.storage.directory import SWEEP_FILE, RunDirectory
from sac_cli.storage.files import FORMAT_VERSION, check_version, write_atomically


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

    def mark(self, kind: str, jobs: int | None, arguments: dict[str, str] | None = None) -> None:
        """Record that this is a "grid", or a "search" with the arguments that define its study."""
        content = {"kind": kind, "jobs": jobs, "arguments": arguments}
        content["format_version"] = FORMAT_VERSION
        write_atomically(self._file, json.dumps(content).encode())

    def marking(self) -> dict[str, Any]:
        if not self._file.is_file():
            return {}
        try:
            content = dict(json.loads(self._file.read_bytes()))
        except (TypeError, ValueError, RecursionError):
            raise UsageError(f"{self._file} is unreadable. Resume the jobs one by one.") from None
        check_version(self._file, content.get("format_version"))
        return content

    def jobs(self) -> list[RunDirectory]:
        numbered = [path for path in self.path.iterdir() if path.name.isdecimal() and path.is_dir()]
        return [RunDirectory(path) for path in sorted(numbered, key=lambda path: int(path.name))]

    def job(self, number: int) -> RunDirectory:
        return RunDirectory(self.path / str(number))

    def add(self, configs: Mapping[int, Config]) -> list[RunDirectory]:
        """New jobs with these numbers: all of them, or none."""
        jobs = [self.job(number) for number in configs]
        made: list[RunDirectory] = []
        try:
            for job, config in zip(jobs, configs.values(), strict=True):
                job.path.mkdir()
                made.append(job)
                job.write_config(config)
        except OSError:
            self.remove(made)
            raise
        return jobs

    def remove(self, not_begun: list[RunDirectory]) -> None:
        for job in not_begun:
            shutil.rmtree(job.path)
