"""Handing work to Hydra: a sweep to a sweeper, jobs to a launcher, a run to `run_job`."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus, run_job
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from sac_cli.config import Config, rules
from sac_cli.config.references import escape
from sac_cli.errors import RunError, UsageError
from sac_cli.hydra_app.layers import Job
from sac_cli.hydra_app.overrides import as_text
from sac_cli.hydra_app.private import Callbacks
from sac_cli.hydra_app.project import Composed, refusals, shipped

T = TypeVar("T")

# The launchers whose jobs run on this machine, and each launcher's key for `jobs=N`.
_LOCAL = ("SacLauncher", "BasicLauncher", "JoblibLauncher", "LocalLauncher")
_JOBS_KEY = {"JoblibLauncher": "n_jobs", "SlurmLauncher": "array_parallelism"}


def plugin_of(composed: Composed, kind: str) -> str:
    """The class of the sweeper or of the launcher."""
    if not (target := (composed.hydra.get(kind) or {}).get("_target_")):
        raise UsageError(f"A sweep needs a hydra/{kind}. Leave its removal out.")
    return str(target).rpartition(".")[2]


class JobCallbacks:
    """Tells the user's Hydra callbacks of each job that our launcher runs, as `run_job` does."""

    def __init__(self, callbacks: Callbacks, sweep: DictConfig) -> None:
        self._callbacks, self._sweep = callbacks, sweep
        self._running: dict[int, DictConfig] = {}

    def started(self, number: int, settings: Config, directory: Path) -> None:
        if not self._sweep.hydra.callbacks:
            return
        config = self._running[number] = copy.deepcopy(self._sweep)
        with open_dict(config):
            config.merge_with(settings.to_stored())
            config.hydra.job.num = config.hydra.job.id = number
            config.hydra.runtime.output_dir = escape(str(directory))
        self._callbacks.on_job_start(config=config, task_function=lambda _: None)

    def ended(self, number: int, read_summary: Callable[[], dict[str, Any]]) -> None:
        """The job's return value is its summary, or an error if it did not finish."""
        if (config := self._running.pop(number, None)) is None:
            return
        summary, place = read_summary(), config.hydra.runtime.output_dir
        returned = JobReturn(cfg=config, hydra_cfg=config, working_dir=place)
        if summary.get("status") == "finished":
            returned.status, returned.return_value = JobStatus.COMPLETED, summary
        else:
            cause = summary.get("error") or "The job was stopped."
            returned.status, returned.return_value = JobStatus.FAILED, RunError(cause)
        self._callbacks.on_job_end(config=config, job_return=returned)


class SweepPlugins:
    """The sweeper proposes jobs to our launcher, which may pass them on to the user's."""

    def __init__(self, composed: Composed, directory: Path, jobs: int | None) -> None:
        self.config = config = copy.deepcopy(composed.config)
        config.hydra.sweep.dir = escape(str(directory.absolute()))
        self.sweeper, self.launcher = (
            plugin_of(composed, kind) for kind in ("sweeper", "launcher")
        )
        self.is_local = self.launcher in _LOCAL
        self.passes_on = self.launcher not in ("SacLauncher", "BasicLauncher")
        self.settings: dict[str, Any] = composed.hydra["launcher"]
        filed = self.settings.get("jobs")
        self.jobs = jobs or rules.checked(
            "hydra.launcher.jobs", filed, rules.optional(rules.count(1))
        )
        with refusals():
            self._context = HydraContext(shipped().loader, Callbacks(config))
            if (
                self.passes_on
            ):  # So that a mistake in its settings shows before anything is written.
                Plugins.instance().instantiate_launcher(self._context, lambda _: None, config)

    def job_callbacks(self) -> JobCallbacks:
        return JobCallbacks(self._context.callbacks, self.config)

    def submitit_folder(self) -> str | None:
        """Where that launcher keeps its jobs' files. None with any other launcher."""
        with refusals():
            folder = self.config.hydra.launcher.get("submitit_folder")
        return folder and str(rules.path(folder).absolute())

    def sweep(self, task: Any, arguments: Mapping[str, str], batch: list[list[str]] | None) -> None:
        """Run a grid's `batch`, or else let the sweeper search over the `arguments`."""
        config = copy.deepcopy(self.config)
        with open_dict(config):
            config.hydra.launcher = shipped().compose().hydra["launcher"] | {"jobs": self.jobs}
        given = {"hydra_context": self._context, "task_function": task, "config": config}
        self._context.callbacks.on_multirun_start(config=self.config, config_name=None)
        if batch is not None:
            Plugins.instance().instantiate_launcher(**given).launch(batch, 0)
        else:
            if "params" in config.hydra.sweeper:
                OmegaConf.update(config, "hydra.sweeper.params", {}, merge=False)
            sweeper: Any = Plugins.instance().instantiate_sweeper(**given)
            sweeper.validate_batch_is_legal = lambda _: None  # Our launcher does, with shorthands.
            sweeper.sweep([f"{key}={text}" for key, text in arguments.items()])
        self._context.callbacks.on_multirun_end(config=self.config, config_name=None)

    def pass_on(
        self,
        run: Callable[[int], object],
        jobs: Sequence[Sequence[str]],
        at_once: int | None,
        resources: Mapping[str, int],
    ) -> None:
        """Have the user's launcher call `run`, which it may pickle, with each job's index."""
        config, key = copy.deepcopy(self.config), _JOBS_KEY.get(self.launcher)
        config.hydra.launcher.update(resources)
        typed = any(o.startswith(f"hydra.launcher.{key}=") for o in config.hydra.overrides.hydra)
        if key and at_once and not typed:
            config.hydra.launcher[key] = at_once
        # Each job's settings are in its directory by now, so the workers compose no user's file.
        place = as_text("", escape(config.hydra.sweep.dir))
        config.hydra.overrides.hydra = [f"hydra.sweep.dir={place}", "hydra.sweep.subdir=."]
        config.hydra.job.config_name = "config"
        batch = [[*overrides, f"+job={index}"] for index, overrides in enumerate(jobs)]
        size = len(batch) if key else at_once or len(batch)  # It would start all at once.
        try:
            launcher = Plugins.instance().instantiate_launcher(
                self._context, partial(_task, run), config
            )
            for first in range(0, len(batch), size):
                launcher.launch(batch[first : first + size], first)
        except Exception as error:  # Each launcher has its own kinds.
            raise RunError(f"The launcher gave up: {error}") from error


def _task(run: Callable[[int], object], config: DictConfig) -> object:
    return run(config.job)


def customised(composed: Composed) -> list[str]:
    """Those of Hydra's services around a job that the user has turned on."""
    hydra = composed.hydra
    services = {key: hydra[key] for key in ("output_subdir", "callbacks", "verbose")}
    services |= {f"job.{key}": hydra["job"][key] for key in ("chdir", "env_set")}
    services["job_logging"] = hydra["job_logging"].get("root")
    return [f"hydra.{key}" for key, value in services.items() if value]


def as_hydra_job(job: Job, directory: Path, task: Callable[[], T]) -> T:
    """Run the task with those services: the working directory, variables, logging, callbacks."""
    config = copy.deepcopy(job.composed.config)
    with open_dict(config):
        config.merge_with(job.config.to_stored())
    config.hydra.run.dir = escape(str(directory))
    config.hydra.job.env_set = job.hydra["hydra.job.env_set"]
    config.hydra.overrides.task = [escape(override) for override in job.overrides]
    with refusals():
        context, outcome = HydraContext(shipped().loader, Callbacks(config)), list[Any]()

    def keeping_the_outcome(_: DictConfig) -> None:
        try:
            outcome.append(task())
        except (UsageError, RunError) as error:  # Hydra would put its own words before ours.
            outcome.append(error)

    context.callbacks.on_run_start(config=config, config_name=config.hydra.job.config_name)
    with refusals():
        returned = run_job(keeping_the_outcome, config, "hydra.run.dir", None, context)
    context.callbacks.on_run_end(config=config, config_name=None, job_return=returned)
    if isinstance(result := outcome[0] if outcome else returned.return_value, Exception):
        raise result
    return result  # type: ignore[no-any-return]


def callers_directory() -> Path | None:
    """That of the Hydra job inside which `train` is called."""
    return Path(HydraConfig.get().runtime.output_dir) if HydraConfig.initialized() else None
