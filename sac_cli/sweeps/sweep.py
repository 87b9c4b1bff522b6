"""A sweep from start to end: a new grid, a resumed one, or a search."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from sac_cli.config import Config, rules
from sac_cli.errors import RunError, UsageError, write_error
from sac_cli.hydra_app.grid import grid, master, parameters
from sac_cli.hydra_app.overrides import (
    is_sweep,
    single_values,
    split,
    texts_of,
    with_last_value_as_end,
)
from sac_cli.hydra_app.plugins import SweepPlugins, plugin_of
from sac_cli.hydra_app.project import Project, refusals
from sac_cli.runs.launch import pop_path
from sac_cli.runs.signals import StopRequest
from sac_cli.storage.directory import LEADERS, RunDirectory, exclusive, make_directory
from sac_cli.sweeps import slurm
from sac_cli.sweeps.directory import SweepDirectory
from sac_cli.sweeps.failures import Failures, in_starting_order
from sac_cli.sweeps.job import Job
from sac_cli.sweeps.launcher_options import store_options, with_stored_options
from sac_cli.sweeps.planning import Planner, corners_of, is_trusted, sweep_directory
from sac_cli.sweeps.scheduling import jobs_at_once, run_here, run_with_launcher
from sac_cli.sweeps.study import Study, check_direction

# Shows jobs while they run. It is told how many run at once, where that is known.
Watch = Callable[[Path, Sequence[Job], int | None, StopRequest], AbstractContextManager[object]]

_RERUN = {"leaders": (3, rules.count(0)), "fresh_seeds": (3, rules.count(1, 1000))}


class _Stopped(BaseException):
    """Ends a sweeper's loop."""


class Sweep:
    def __init__(self, arguments: dict[str, str], project: Project, watch: Watch) -> None:
        texts, self._project, self._watch = dict(arguments), project, watch
        options = single_values(
            {key: texts.pop(key) for key in texts.keys() & {"out", "resume", "jobs", *_RERUN}}
        )
        out, self._resume = pop_path(options, "out"), pop_path(options, "resume")
        if out and self._resume:
            raise UsageError("A resumed sweep stays in its directory. Leave out= out.")
        jobs = rules.checked("jobs", options.get("jobs"), rules.optional(rules.count(1)))
        self._leaders, self._fresh_seeds = (
            rules.checked(key, options.get(key, usual), rule)
            for key, (usual, rule) in _RERUN.items()
        )
        composed = master(texts, project)
        if self._resume:
            trust = is_trusted(texts)
            resumed, launcher = SweepDirectory(self._resume), plugin_of(composed, "launcher")
            project = self._project = with_stored_options(resumed, launcher, project, trust)
            composed = master(texts, project)
        if plugin_of(composed, "sweeper") == "OptunaSweeper" and not parameters(composed):
            composed = master(texts := {"search": "sac"} | texts, project)
        self._texts, self._space = texts, dict[str, str]()
        self.has_sweeper = plugin_of(composed, "sweeper") != "BasicSweeper"
        self.is_search = plugin_of(composed, "sweeper") == "OptunaSweeper"
        for key in () if self.is_search else options.keys() & _RERUN:
            raise UsageError(f"{key} belongs to a search. Add search=sac, or leave it out.")
        self._seeds: list[list[str]] = [[]]  # The overrides of each of a trial's jobs.
        if self.has_sweeper:
            self._split_off_space(parameters(composed))
        self._samples = corners_of(self._space, self._texts) if self.has_sweeper else None
        if self._samples is None and self._resume is None:
            self._samples = grid(texts, project)
        path = self._resume or out or sweep_directory((self._samples or [[]])[0], project)
        self.directory = SweepDirectory(path)
        self._plugins = SweepPlugins(composed, path, jobs or self.directory.stored_jobs())
        self._planner = Planner(project, self.directory, self._plugins.is_local)
        self._study: Study | None = None
        self._failures, self._held = Failures(), ExitStack()
        self.stop = StopRequest()
        self.attempted: set[Path] = set()

    def _split_off_space(self, filed: dict[str, str]) -> None:
        """A typed key is fixed, or gets the range typed."""
        if any(key.startswith("alpha.") for key in self._texts):
            filed.pop("alpha", None)
        self._arguments = filed | self._texts
        self._space = {key: text for key, text in self._arguments.items() if is_sweep(key, text)}
        self._texts = {key: text for key, text in self._arguments.items() if key not in self._space}
        if self.is_search and "seed" in self._space:
            seeds = texts_of("seed", self._space.pop("seed"), self._project.options)
            self._seeds = [[f"seed={text}"] for text in dict.fromkeys(seeds)]

    def configs(self) -> list[Config]:
        if self.has_sweeper:
            raise UsageError("A search chooses its settings as it goes. Drop --cfg job.")
        return [job.config for job in self._planner.compose(self._samples or [])]

    def run(self) -> None:
        try:
            with self._held, suppress(_Stopped):
                if self._resume:
                    self._carry_on()
                elif self.has_sweeper:
                    self._search()
                else:
                    self.directory.check_free()
                    self._plugins.sweep(self, {}, self._samples)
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

    def __call__(self, _: object) -> None:
        raise UsageError(
            "This sweeper runs jobs by itself, and not through a launcher. Choose another."
        )

    def run_batch(
        self, batch: Sequence[Sequence[str]], at_once: int | None
    ) -> list[float | Exception]:
        """What our launcher does. Returns each proposal's final metric, or why it has none."""
        first, study = self.directory.next_number(), self._study
        if study:
            first = study.jobs_of(study.open_trials()[-len(batch) :])[0]
        if self.has_sweeper:
            batch = self._jobs_for(batch, self._seeds)
        jobs = self._planner.new_jobs(batch, first, distinct=not self.has_sweeper)
        if not self.has_sweeper:  # Only now that every job has been checked.
            self._take_directory()
            self.directory.check_free()
        self.directory.add(jobs, kind="search" if self._study else "grid", jobs=at_once)
        self._execute(jobs)
        merits = self._merits({job.number: job.directory for job in jobs})
        values = study.values(merits) if study else merits
        if self._should_stop():
            if study:
                study.tell(values)
            raise _Stopped
        return list(values.values())

    def _jobs_for(
        self, proposals: Sequence[Sequence[str]], seeds: list[list[str]]
    ) -> list[list[str]]:
        """`seeds` has the overrides for each of a proposal's jobs."""
        fixed = [f"{k}={text}" for k, text in self._texts.items() if k != "seed" or not seeds[0]]
        return [[*fixed, *proposal, *seed] for proposal in proposals for seed in seeds]

    def _carry_on(self) -> None:
        if self.is_search or self.directory.marking().get("kind") == "search":
            raise UsageError(
                "A search is not resumed but continued: repeat its command with "
                f"out={self.directory.path}, and new trials join the stored study."
            )
        self._held.enter_context(exclusive(self.directory.path))
        changes = {key: text for key, text in self._texts.items() if key != "experiment"}
        jobs = self._planner.unfinished(self.directory.jobs(), changes)
        self.directory.mark(jobs=self._plugins.jobs)
        self._held.enter_context(self.stop)
        self._pick_up(jobs)

    def _pick_up(self, jobs: list[Job]) -> None:
        """Any that Slurm still has are waited for, and not submitted again."""
        queue = slurm.Queue(self.directory.path, self.directory.marking().get("submitit_folder"))
        if jobs and queue.has_jobs():
            with self._watch(self.directory.path, jobs, None, self.stop):
                queue.follow(self.stop)
            jobs = [job for job in jobs if not job.directory.is_finished(job.config)]
        if not self.stop():
            self._execute(jobs)

    def _search(self) -> None:
        self.directory.check_same_study(self._arguments if self.is_search else None)
        # Trials cannot be known in advance, but the ends of each range can be checked.
        samples = self._planner.new_jobs(self._samples or [], 0, distinct=True, placed=False)
        if self.is_search:
            for key in self._space.keys() & {"env", "env.id", "eval.metric"}:
                raise UsageError(f"A search would only pick the easiest {key}. Give it one value.")
            if not all(job.config.eval.episodes for job in samples):
                raise UsageError("A search needs returns to compare. Raise eval.episodes.")
            self.directory.check_same_algo({job.config.algo for job in samples})
            check_direction(self._plugins.config.hydra.sweeper, samples[0].config.metric)
        is_new = not self.directory.path.exists()
        self._take_directory()
        try:
            self._let_the_sweeper_search(samples)
            if not self.attempted and not self.stop():
                raise ValueError("the sweeper proposed no job")
        except (OSError, RunError):
            raise
        except Exception as error:  # A sweeper raises all kinds.
            if self.attempted:  # No trial finished, for one.
                raise RunError(f"The sweeper gave up: {error}") from None
            if is_new:
                self._held.close()  # Windows and NFS cannot remove a lock file that is open.
                shutil.rmtree(self.directory.path)
            with refusals():
                raise

    def _let_the_sweeper_search(self, samples: Sequence[Job]) -> None:
        if self.is_search:
            at_once = self._plugins.jobs or jobs_at_once(samples, None)
            study = self._study = Study(
                self._plugins.config.hydra.sweeper, self.directory, at_once, len(self._seeds)
            )
            self.directory.mark(
                kind="search", arguments=self._arguments, jobs=self._plugins.jobs, study=study.name
            )
            waiting = {n: self.directory.job(n) for n in study.jobs_of(study.open_trials())}
            self._pick_up(self._planner.unfinished([*waiting.values()], {"trust": "true"}))
            study.tell(study.values(self._merits(waiting)))
            if self._should_stop():
                return
        space = self._space
        if self.is_search:
            space = {key: with_last_value_as_end(key, text) for key, text in space.items()}
        self._plugins.sweep(self, space, None)
        if self._study and self._leaders:
            self._run_leaders_again(self._study, samples[0].config.seed)

    def _run_leaders_again(self, study: Study, usual_seed: int) -> None:
        """On seeds that no trial has had. What an earlier end of the search ran is used again."""
        used = [single_values(split(seed))["seed"] for seed in self._seeds if seed] or [usual_seed]
        seeds = [[f"seed={max(used) + 1 + k}"] for k in range(self._fresh_seeds)]
        leaders = study.leaders(
            self._leaders, lambda n: self.directory.job(n).read_summary().get("final_return") or 0
        )
        folder = SweepDirectory(self.directory.path / LEADERS)
        planner = Planner(self._project, folder, self._plugins.is_local)
        batch, earlier = self._jobs_for(leaders, seeds), folder.jobs()
        known = [directory.read_config() for directory in earlier]
        composed = zip(batch, planner.compose(batch, distinct=False), strict=True)
        new = [overrides for overrides, job in composed if job.config not in known]
        make_directory(folder.path)
        folder.add(jobs := planner.new_jobs(new, folder.next_number(), distinct=False), kind="grid")
        self._pick_up([*planner.unfinished(earlier, {"trust": "true"}), *jobs])

    def _take_directory(self) -> None:
        make_directory(self.directory.path)
        self._held.enter_context(exclusive(self.directory.path))
        self._held.enter_context(self.stop)

    def _should_stop(self) -> bool:
        return self.stop() or self._failures.stop_the_sweep()

    def _execute(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        jobs = [replace(job, searched=tuple(self._space)) for job in jobs]
        queue, plugins = in_starting_order(jobs), self._plugins
        if not plugins.is_local:
            store_options(self.directory, plugins.launcher, self._project)
            self.directory.mark(submitit_folder=plugins.submitit_folder())
        self._failures.expect(queue)
        self.attempted |= {job.directory.path for job in jobs}
        here = jobs_at_once(jobs, plugins.jobs)
        at_once = here if plugins.is_local else plugins.jobs
        with self._watch(self.directory.path, jobs, at_once, self.stop):
            if plugins.passes_on:
                at_once = at_once and min(at_once, len(jobs))
                place = self.directory.path, self.stop
                run_with_launcher(queue, at_once, self._should_stop, plugins, *place)
            else:
                run_here(queue, here, self._should_stop, plugins.job_callbacks())

    def _merits(self, jobs: dict[int, RunDirectory]) -> dict[int, float | Exception]:
        """Higher is better. Of those that have ended: all, unless the sweep is stopping."""
        merits: dict[int, float | Exception] = {}
        for number, directory in jobs.items():
            summary = directory.read_summary()
            if summary.get("status") == "finished":
                metric, value = directory.read_config().metric, summary["final_metric"]
                lacking = RunError(f"{directory.shown}: its evaluation has no {metric.name}")
                merits[number] = lacking if value is None else metric.sign * value
            elif summary.get("status") == "failed" or not self._should_stop():
                merits[number] = RunError(f"{directory.shown}: {summary.get('error')}")
        return merits
