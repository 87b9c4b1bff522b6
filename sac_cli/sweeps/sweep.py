"""A sweep from start to end: a new grid, a resumed one, or a search."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from sac_cli.config import Config, rules
from sac_cli.config.schema import Settings
from sac_cli.errors import RunError, UsageError, write_error
from sac_cli.hydra_app.grid import compose_job, grid
from sac_cli.hydra_app.layers import NoEffect
from sac_cli.hydra_app.overrides import ends_of, is_sweep, single_values, split
from sac_cli.hydra_app.plugins import HydraSetup
from sac_cli.runs.launch import pop_path
from sac_cli.runs.signals import StopRequest
from sac_cli.storage.directory import RunDirectory, exclusive, make_directory, new_directory
from sac_cli.sweeps.directory import SweepDirectory
from sac_cli.sweeps.failures import Failures, in_starting_order
from sac_cli.sweeps.job import Job
from sac_cli.sweeps.planning import Planner
from sac_cli.sweeps.scheduling import jobs_at_once, run_here, run_with_launcher

# Shows jobs while they run. It is told how many run at once, where that is known.
Watch = Callable[[Sequence[RunDirectory], int | None, StopRequest], AbstractContextManager[object]]


class Sweep:
    def __init__(self, arguments: dict[str, str], watch: Watch) -> None:
        self._texts, self._watch = dict(arguments), watch
        own = arguments.keys() & {"out", "resume", "jobs"}
        options = single_values({key: self._texts.pop(key) for key in own})
        out, resume = pop_path(options, "out"), pop_path(options, "resume")
        if out and resume:
            raise UsageError("A resumed sweep stays in its directory. Leave out= out.")
        self._resuming = resume is not None
        self._jobs = rules.checked("jobs", options.get("jobs"), rules.optional(rules.count(1)))
        self.directory = SweepDirectory(resume or out or new_directory("sweeps"))
        self._hydra = HydraSetup(self._texts, self.directory.path)
        self.is_search = self._hydra.search is not None
        self._planner = Planner(on_this_machine=self._hydra.launcher != "slurm")
        self.stop = StopRequest()
        self.attempted: set[Path] = set()
        self._failures = Failures()

    def configs(self) -> list[Config]:
        if self.is_search:
            raise UsageError("A search chooses its settings as it goes. Drop --cfg job.")
        return grid(self._texts)

    def run(self) -> None:
        try:
            if self._resuming:
                self._resume()
            elif self.is_search:
                self._search()
            else:
                self._grid()
        except OSError as error:
            begun = self.directory.marking()
            state = (
                "The sweep has stopped, and its jobs keep their saves."
                if begun
                else "No job began."
            )
            raise write_error(self.directory.path, error, state) from error
        if self._failures.common_cause:
            raise RunError(self._failures.message())

    def should_stop(self) -> bool:
        return self.stop() or self._failures.stop_the_sweep()

    def _grid(self) -> None:
        self.directory.check_free()
        configs = self.configs()
        for config in configs:
            self._planner.check_new(config)
        make_directory(self.directory.path)
        with exclusive(self.directory.path), self.stop:
            self.directory.check_free()
            jobs = self.add(dict(enumerate(configs)))
            try:  # Last, so that a grid half written is never resumed.
                self.directory.mark("grid", self._jobs)
            except OSError:
                self.directory.remove([job.directory for job in jobs])
                raise
            self.execute(jobs)

    def _resume(self) -> None:
        if self.is_search or self.directory.marking().get("kind") == "search":
            raise UsageError(
                "A search is not resumed but continued: repeat its command with "
                f"out={self.directory.path}, and new trials join the stored study."
            )
        with exclusive(self.directory.path):
            jobs = self._planner.unfinished(self.directory.jobs(), self._texts)
            if self._jobs:
                self.directory.mark("grid", self._jobs)
            self._jobs = self._jobs or self._stored_jobs()
            with self.stop:
                self.execute(jobs)

    def _stored_jobs(self) -> int | None:
        jobs = self.directory.marking().get("jobs")
        return jobs if type(jobs) is int and jobs > 0 else None

    def _search(self) -> None:
        shipped = self._hydra.search_space()
        if any(key.startswith("alpha.") for key in self._texts):
            shipped.pop("alpha", None)
        texts = shipped | self._texts
        self._check_same_study(texts)
        space = {key: text for key, text in texts.items() if is_sweep(key, text)}
        fixed = single_values({key: text for key, text in texts.items() if key not in space})
        for key in space.keys() & {"env", "env.id", "seed"}:
            raise UsageError(f"A search would only pick the easiest {key}. Give it one value.")
        # Trials cannot be known in advance, but the ends of each range can be checked.
        first = {key: ends_of(key, text)[0] for key, text in space.items()}
        corners = [{key: end} for key, text in space.items() for end in ends_of(key, text)]
        idle: dict[str, NoEffect] = {}
        used = [fixed | first | corner for corner in [{}, *corners]]
        samples = [compose_job(settings, idle) for settings in used]
        for key in idle.keys() - {key for settings in used for key in settings}:
            raise idle[key]
        for config in samples:
            self._planner.check_new(config)
            if not config.eval.episodes:
                raise UsageError("A search needs returns to compare. Raise eval.episodes.")
        sized = [self._planner.job(RunDirectory(self.directory.path), c) for c in samples]

        make_directory(self.directory.path)
        with exclusive(self.directory.path), self.stop:
            self._jobs = self._jobs or self._stored_jobs()
            self.directory.mark("search", self._jobs, texts)
            at_once = self._jobs or jobs_at_once(sized, None)
            self._hydra.run_search(space, _Trials(self, fixed), at_once)

    def _check_same_study(self, texts: dict[str, str]) -> None:
        stored = self.directory.marking().get("arguments")
        if stored is None:
            self.directory.check_free()
            return
        for key in sorted(
            (stored.keys() | texts.keys()) - {"device", "backend", "threads", "trust"}
        ):
            if stored.get(key) != texts.get(key):
                raise UsageError(
                    f"The study in {self.directory.path} has another {key}, and its trials must "
                    "be comparable. Repeat its command, or choose another out=."
                )

    def add(self, configs: Mapping[int, Config]) -> list[Job]:
        return list(map(self._planner.job, self.directory.add(configs), configs.values()))

    def unfinished(self, directories: Sequence[RunDirectory]) -> list[Job]:
        """Of a search, whose command has been repeated with all that the trials name."""
        return self._planner.unfinished(directories, {"trust": "true"})

    def execute(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        jobs = in_starting_order(jobs)
        self._failures.expect(jobs)
        self.attempted |= {job.directory.path for job in jobs}
        here = jobs_at_once(jobs, self._jobs)
        at_once = self._jobs if self._hydra.launcher == "slurm" else here
        with self._watch([job.directory for job in jobs], at_once, self.stop):
            if self._hydra.launcher is None:
                run_here(jobs, here, self.should_stop)
            else:
                run_with_launcher(
                    jobs, at_once and min(at_once, len(jobs)), self.should_stop, self._hydra
                )


@dataclass
class _Trials:
    """A trial's job has the trial's number."""

    sweep: Sweep
    fixed: Settings

    def start(self, arguments: Mapping[int, Sequence[str]]) -> dict[int, float | None]:
        configs = {
            number: compose_job(self.fixed | single_values(split(proposal)), {})
            for number, proposal in arguments.items()
        }
        self.sweep.execute(self.sweep.add(configs))
        return self._returns(list(arguments))

    def resume(self, numbers: Sequence[int]) -> dict[int, float | None]:
        self.sweep.execute(self.sweep.unfinished(list(map(self.sweep.directory.job, numbers))))
        return self._returns(numbers)

    def should_stop(self) -> bool:
        return self.sweep.should_stop()

    def _returns(self, numbers: Sequence[int]) -> dict[int, float | None]:
        summaries = {number: self.sweep.directory.job(number).read_summary() for number in numbers}
        return {
            number: summary.get("final_return")
            for number, summary in summaries.items()
            if summary.get("status") in ("finished", "failed") or not self.should_stop()
        }
