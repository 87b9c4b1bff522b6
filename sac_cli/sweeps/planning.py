"""Checking every job before the first one starts."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sac_cli.agent.spec import AgentSpec
from sac_cli.config import Config, rules
from sac_cli.config.schema import Settings
from sac_cli.envs import ids
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.goals import has_goals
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
    check_repeated_masks,
    check_target_entropy,
    memory_needed,
    own_encoder,
    stored_spaces,
)
from sac_cli.runs.demos import check_masks, open_demos
from sac_cli.runs.fitting import fitted
from sac_cli.runs.instances import goal_interface
from sac_cli.runs.resuming import resumed_config
from sac_cli.state import derived_seed
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.saves import Saves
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
    for key in (key for key, values in ends.items() if not values):
        raise UsageError(f"{key}={space[key]} has no values. A range leaves its end out.")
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


class _Checked(NamedTuple):
    """What the check of one task has found."""

    spaces: Spaces
    has_masks: bool
    has_goals: bool


class Planner:
    def __init__(self, project: Project, sweep: SweepDirectory, on_this_machine: bool) -> None:
        """A cluster's nodes have their own memory and devices, so those are not checked here."""
        self._project, self._sweep, self._on_this_machine = project, sweep, on_this_machine
        self._tasks: dict[str, _Checked | None] = {}
        self._files_checked: set[str] = set()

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
            memory = self._check(job.config, saves=None)
            name = str(job.hydra["hydra.sweep.subdir"])
            place = Path(name.casefold())  # As macOS and Windows compare them.
            if placed and (place in names or not is_inside(name)):
                raise UsageError(
                    f"hydra.sweep.subdir gives {name!r}, but each job needs a directory of its own "
                    "inside the sweep's. Add ${hydra.job.num} to it."
                )
            names.add(place)
            variables = layers.as_variables(job.hydra["hydra.job.env_set"])
            directory, chdir = (
                RunDirectory(self._sweep.path / name),
                job.composed.hydra["job"]["chdir"],
            )
            jobs.append(
                Job(
                    directory,
                    job.config,
                    memory,
                    number,
                    (),
                    variables,
                    bool(chdir),
                )
            )
        return jobs

    def _check(self, config: Config, saves: Saves | None) -> int:
        """Returns the memory that the job needs, or 0 if that is unknown. A new job has no save."""
        check_tracker(config)
        is_new = saves is None
        if not (checked := self._check_task(config, stored_spaces(config, saves), is_new)):
            return 0
        spaces = checked.spaces
        if is_new:
            config, _ = fitted(config, spaces, checked.has_goals)
        check_observations(config, spaces, is_new)
        check_target_entropy(config, spaces)
        if is_new:
            check_init(config, spaces)
        if self._on_this_machine:
            spec = AgentSpec.of(config, spaces)
            backend = choose_backend(config.backend, spec, Optimisation.of(config))
            check_fit(config, spaces, backend.name, is_new, _THREADS_OF_A_JOB)
        files = repr((config.demos, config.networks.encoder, config.env, config.observation))
        if files not in self._files_checked:
            check_masks(open_demos(config, spaces), checked.has_masks)
            with suppress(EnvError):  # The encoder raises, perhaps only on this machine.
                own_encoder(config, spaces)
            self._files_checked.add(files)
        return memory_needed(config, spaces)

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
        jobs, numbers, project = [], self._sweep.numbers(), layers.for_variables(self._project)
        for directory, env_id in zip(directories, permitted, strict=True):
            config = resumed_config(
                directory, single_values(changes) | {"env": env_id, "trust": trust}
            )
            if not directory.is_finished(config):
                memory = self._check(config, Saves(directory.resume))
                arguments = tuple(f"{key}={text}" for key, text in changes.items())
                number = numbers[directory.shown]
                variables = layers.job_variables(project, config, number, self._sweep.path)
                jobs.append(Job(directory, config, memory, number, arguments, variables))
        return jobs

    def _check_task(
        self, config: Config, trained_on: Spaces | None, is_new: bool
    ) -> _Checked | None:
        """None if the environment raises. That job will fail by itself, and the others go on."""
        task, needs_goals = Task.of(config, trained_on=trained_on), is_new and config.her is True
        key = repr((task, needs_goals))
        if key not in self._tasks:
            try:
                with closing(Adapter(task)) as env:
                    if config.update_timing != "episode":  # Else only its job may move it.
                        env.check(derived_seed(config.seed, "check"))
                        if is_new:
                            check_repeated_masks(env)
                        if needs_goals:
                            goal_interface(config, env, notes=[])
                    self._tasks[key] = _Checked(
                        env.spaces, env.has_given_a_mask, has_goals(env.env)
                    )
            except EnvError:
                self._tasks[key] = None
        return self._tasks[key]


def _is_readable(directory: RunDirectory) -> bool:
    try:
        directory.read_config()
        directory.read_summary()
    except UsageError:
        return False
    return True
