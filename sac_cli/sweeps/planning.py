"""Checking every job before the first one starts."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sac_cli.agent.spec import AgentSpec
from sac_cli.config import Config, rules
from sac_cli.config.references import looked_up
from sac_cli.config.schema import Settings
from sac_cli.envs import ids
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import Task
from sac_cli.envs.spaces import Spaces
from sac_cli.errors import EnvError, UsageError
from sac_cli.hydra_app import layers
from sac_cli.hydra_app.overrides import as_text, choices, ends_of, single_values, split
from sac_cli.hydra_app.project import Project
from sac_cli.hydra_app.trust import pop_trust
from sac_cli.learners.backends import choose_backend
from sac_cli.learners.contract import Optimisation
from sac_cli.runs.checks import (
    check_fit,
    check_init,
    check_observations,
    check_target_entropy,
    memory_needed,
)
from sac_cli.runs.resuming import resumed_config
from sac_cli.state import derived_seed
from sac_cli.storage.directory import RunDirectory
from sac_cli.sweeps.directory import SweepDirectory, is_inside
from sac_cli.sweeps.job import Job
from sac_cli.trackers.process import check_tracker

_PER_JOB = "hydra.sweep.subdir", "hydra.job.env_set"
_THREADS_OF_A_JOB = 300_000_000  # Bytes of address space: each reserves a stack and a heap.


def is_trusted(texts: dict[str, str]) -> bool:
    return pop_trust(single_values({"trust": texts.get("trust", "false")}))


def sweep_directory(first_job: Sequence[str], project: Project) -> Path:
    job = _compose(single_values(split(first_job)), {}, project, "hydra.sweep.dir")
    return rules.path(str(job.hydra["hydra.sweep.dir"]))


def corners_of(space: Mapping[str, str], fixed: Mapping[str, str]) -> list[list[str]]:
    """Jobs that have, between them, each end of each of a search's ranges."""
    ends = {key: [as_text(key, end) for end in ends_of(key, text)] for key, text in space.items()}
    first = dict(fixed) | {key: values[0] for key, values in ends.items()}
    corners = [{}, *({key: end} for key, values in ends.items() for end in values[1:])]
    return [[f"{key}={text}" for key, text in (first | corner).items()] for corner in corners]


def _compose(
    settings: Settings, idle: dict[str, UsageError], project: Project, *keys: str, **place: Any
) -> layers.Job:
    """Moves the settings that have no effect in this job from `settings` to `idle`."""
    while True:
        try:
            return layers.compose_job(settings, project, *keys, **place)
        except layers.NoEffect as error:
            if error.key not in settings:
                raise
            del settings[error.key]
            idle[error.key] = error


class Planner:
    def __init__(self, project: Project, sweep: SweepDirectory, on_this_machine: bool) -> None:
        """A cluster's nodes have their own memory and devices, so those are not checked here."""
        self._project, self._sweep, self._on_this_machine = project, sweep, on_this_machine
        self._spaces: dict[str, Spaces | None] = {}

    def compose(
        self, batch: Sequence[Sequence[str]], first: int = 0, distinct: bool = True
    ) -> list[layers.Job]:
        """`distinct` is for a grid, where the same job twice would pass for two seeds.

        There a setting need not matter in every job, but must in one.
        """
        jobs: dict[object, layers.Job] = {}
        idle: dict[str, UsageError] = {}
        effective: set[str] = set()
        for index, overrides in enumerate(batch):
            try:
                settings, place = single_values(split(overrides)), self._sweep.path
                number = first + len(jobs)
                job = _compose(settings, idle, self._project, *_PER_JOB, number=number, sweep=place)
            except UsageError as error:
                swept = " ".join(o for o in overrides if not all(o in other for other in batch))
                where = f" (In the job with {swept}. No job was started.)"
                raise UsageError(f"{error}{where if swept else ''}") from None
            effective |= settings.keys()
            jobs.setdefault(repr(job.config) if distinct else index, job)
        for key in idle.keys() - effective if distinct else ():
            raise idle[key]
        return list(jobs.values())

    def new_jobs(
        self, batch: Sequence[Sequence[str]], first: int, distinct: bool, placed: bool = True
    ) -> list[Job]:
        """Checked, and numbered from `first`. If `placed`, each needs a directory of its own."""
        jobs, names = [], set()
        for number, job in enumerate(self.compose(batch, first, distinct), start=first):
            self.check(job.config, is_new=True)
            if job.config.init and (spaces := self._spaces_of(job.config)):
                check_init(job.config, spaces)
            name = str(job.hydra["hydra.sweep.subdir"])
            place = Path(name.casefold())  # As macOS and Windows compare them.
            if placed and (place in names or not is_inside(name)):
                raise UsageError(
                    f"hydra.sweep.subdir gives {name!r}, but each job needs a directory of its own "
                    "inside the sweep's. Add ${hydra.job.num} to it."
                )
            names.add(place)
            variables = {k: str(v) for k, v in looked_up(job.hydra["hydra.job.env_set"]).items()}
            directory, chdir = (
                RunDirectory(self._sweep.path / name),
                job.composed.hydra["job"]["chdir"],
            )
            jobs.append(
                Job(
                    directory,
                    job.config,
                    self._memory(job.config),
                    number,
                    (),
                    variables,
                    bool(chdir),
                )
            )
        return jobs

    def check(self, config: Config, is_new: bool) -> None:
        check_tracker(config)
        if spaces := self._spaces_of(config):
            check_observations(config, spaces, is_new)
            check_target_entropy(config, spaces)
            if self._on_this_machine:
                spec = AgentSpec.of(config, spaces)
                backend = choose_backend(config.backend, spec, Optimisation.of(config))
                check_fit(config, spaces, backend.name, is_new, _THREADS_OF_A_JOB)

    def _memory(self, config: Config) -> int:
        spaces = self._spaces_of(config)
        return memory_needed(config, spaces) if spaces else 0

    def unfinished(self, directories: Sequence[RunDirectory], texts: dict[str, str]) -> list[Job]:
        """The jobs that `resume=` has to run, with the changes in `texts`."""
        directories = list(filter(_is_readable, directories))  # The ranking lists the others.
        changes = {key: text for key, text in texts.items() if key not in ("env", "trust")}
        trust = is_trusted(texts)
        typed = [layers.full_id(i) for i in choices("env", texts["env"])] if "env" in texts else []
        stored = [directory.read_config().env.id for directory in directories]
        permitted = [
            ids.permitted(env_id, typed) or (env_id if trust else None) for env_id in stored
        ]
        if None in permitted:
            raise ids.not_permitted(list(filter(ids.names_code, dict.fromkeys(stored))))
        for other in set(typed) - set(permitted):
            raise UsageError(f"A resumed sweep cannot change env, and no job has env={other}.")
        jobs = []
        for directory, env_id in zip(directories, permitted, strict=True):
            config = resumed_config(
                directory, single_values(changes) | {"env": env_id, "trust": trust}
            )
            if not directory.is_finished(config):
                self.check(config, is_new=False)
                arguments = tuple(f"{key}={text}" for key, text in changes.items())
                jobs.append(Job(directory, config, self._memory(config), changes=arguments))
        return jobs

    def _spaces_of(self, config: Config) -> Spaces | None:
        """None if the environment raises. That job will fail by itself, and the others go on."""
        key = repr(task := Task.of(config))
        if key not in self._spaces:
            try:
                with closing(Adapter(task)) as env:
                    if config.update_timing != "episode":  # Else only its job may move it.
                        env.check(derived_seed(config.seed, "check"))
                    self._spaces[key] = env.spaces
            except EnvError:
                self._spaces[key] = None
        return self._spaces[key]


def _is_readable(directory: RunDirectory) -> bool:
    try:
        directory.read_config()
        directory.read_summary()
    except UsageError:
        return False
    return True
