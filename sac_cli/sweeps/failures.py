"""When it is pointless for a sweep to go on."""

import re
from collections.abc import Sequence
from contextlib import suppress

from sac_cli.errors import UsageError
from sac_cli.storage.directory import RunDirectory
from sac_cli.sweeps.job import Job

_WITNESSES = 4


def in_starting_order(jobs: Sequence[Job]) -> list[Job]:
    """Jobs that have failed before come last. The first few must stand for the whole sweep, so
    the last of a grid, which differs from the first in every setting, is among them."""
    jobs = sorted(jobs, key=lambda job: _cause(job.directory) is not None)
    fresh = sum(_cause(job.directory) is None for job in jobs) or len(jobs)
    if fresh > _WITNESSES:
        jobs.insert(_WITNESSES - 1, jobs.pop(fresh - 1))
    return jobs


class Failures:
    """Watches the first jobs, through their directories, so wherever they run."""

    def __init__(self) -> None:
        self._witnesses: list[tuple[RunDirectory, int | None]] = []
        self._others = 0
        self.common_cause: str | None = None

    def expect(self, jobs: Sequence[Job]) -> None:
        room = _WITNESSES - len(self._witnesses)
        self._witnesses += [(job.directory, job.directory.summary_stamp()) for job in jobs[:room]]
        self._others += len(jobs[room:])

    def stop_the_sweep(self) -> bool:
        if self._others and self.common_cause is None:
            causes = [
                _cause(directory) if directory.summary_stamp() != before else None
                for directory, before in self._witnesses
            ]
            if all(causes) and len({re.sub(r"[-\d.,]+", "", str(cause)) for cause in causes}) == 1:
                self.common_cause = causes[0]
        return self.common_cause is not None

    def message(self) -> str:
        return (
            f"The first {_WITNESSES} jobs all failed alike, so the sweep has stopped. "
            f"{self.common_cause}"
        )


def _cause(directory: RunDirectory) -> str | None:
    with suppress(UsageError):
        summary = directory.read_summary()
        if summary.get("status") == "failed":
            return str(summary.get("error")).partition("\n")[0]
    return None
