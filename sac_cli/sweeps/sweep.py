"""A sweep from start to end: a new grid, a resumed one, or a search."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from sac_cli.api.launch import pop_path
from sac_cli.api.signals import StopRequest
from sac_cli.compose.grid import grid
from sac_cli.compose.layers import compose
from sac_cli.compose.overrides import ends_of, is_sweep, single_values, split
from sac_cli.compose.plugins import HydraSetup
from sac_cli.config import Config, rules
from sac_cli.errors import UsageError
from sac_cli.runs.directory import RunDirectory, exclusive, make_directory, new_directory
from sac_cli.sweeps.directory import SweepDirectory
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

    def configs(self) -> list[Config]:
        if self.is_search:
            raise UsageError("A search chooses its settings as it goes. Drop --cfg job.")
        return grid(self._texts)

    def run(self) -> None:
        if self._resuming:
            self._resume()
        elif self.is_search:
            self._search()
        else:
            self._grid()

    def _grid(self) -> None:
        self.directory.check_free()
        configs = self.configs()
        for config in configs:
            self._planner.check_new(config)
        make_directory(self.directory.path)
        with exclusive(self.directory.path), self.stop:
            self.directory.check_free()
            jobs = self._add(configs)
            self.directory.mark("grid")  # Last, so that a grid half written is never resumed.
            self._execute(jobs)

    def _resume(self) -> None:
        if self.is_search or self.directory.marking().get("kind") == "search":
            raise UsageError(
                "A search is not resumed but continued: repeat its command with "
                f"out={self.directory.path}, and new trials join the stored study."
            )
        with exclusive(self.directory.path):
            jobs = self._planner.unfinished(self.directory.jobs(), self._texts)
            with self.stop:
                self._execute(jobs)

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
        samples = [compose(fixed | first | corner) for corner in [{}, *corners]]
        for config in samples:
            self._planner.check_new(config)
            if not config.eval.episodes:
                raise UsageError("A search needs returns to compare. Raise eval.episodes.")
        sized = [self._planner.job(RunDirectory(self.directory.path), c) for c in samples]

        def try_out(proposals: Sequence[Sequence[str]]) -> list[float | None]:
            jobs = self._add([compose(fixed | single_values(split(p))) for p in proposals])
            self._execute(jobs)
            return [job.directory.read_summary().get("final_return") for job in jobs]

        make_directory(self.directory.path)
        with exclusive(self.directory.path), self.stop:
            self.directory.mark("search", texts)
            self._hydra.run_search(
                space, try_out, self._jobs or jobs_at_once(sized, None), self.stop
            )

    def _check_same_study(self, texts: dict[str, str]) -> None:
        stored = self.directory.marking().get("arguments")
        if stored is None:
            self.directory.check_free()
            return
        for key in sorted((stored.keys() | texts.keys()) - {"device", "backend", "threads"}):
            if stored.get(key) != texts.get(key):
                raise UsageError(
                    f"The study in {self.directory.path} has another {key}, and its trials must "
                    "be comparable. Repeat its command, or choose another out=."
                )

    def _add(self, configs: Sequence[Config]) -> list[Job]:
        return list(map(self._planner.job, self.directory.add(configs), configs))

    def _execute(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        self.attempted |= {job.directory.path for job in jobs}
        here = jobs_at_once(jobs, self._jobs)
        at_once = self._jobs if self._hydra.launcher == "slurm" else here
        with self._watch([job.directory for job in jobs], at_once, self.stop):
            if self._hydra.launcher is None:
                run_here(jobs, here, self.stop)
            else:
                run_with_launcher(jobs, at_once and min(at_once, len(jobs)), self.stop, self._hydra)
