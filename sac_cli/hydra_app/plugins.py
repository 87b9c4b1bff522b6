"""Hydra's launchers and its Optuna sweeper, at work on jobs that are directories."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sac_cli.config.references import escape
from sac_cli.errors import RunError, UsageError, missing_extra
from sac_cli.hydra_app import library
from sac_cli.hydra_app.overrides import as_text


class Trials(Protocol):
    """Runs trials by their numbers. Gives the return of each that ended, or None for a failure."""

    def start(self, arguments: Mapping[int, Sequence[str]]) -> dict[int, float | None]: ...

    def resume(self, numbers: Sequence[int]) -> dict[int, float | None]: ...

    def should_stop(self) -> bool: ...


# Each launcher's plugin, the extra that brings it, and its key for `jobs=N`.
_LAUNCHERS = {
    "joblib": ("hydra_joblib_launcher", "joblib", "n_jobs"),
    "slurm": ("hydra_submitit_launcher", "slurm", "array_parallelism"),
    "submitit_local": ("hydra_submitit_launcher", "slurm", None),
}


class HydraSetup:
    """The `hydra/...` and `hydra....` arguments of a sweep, and `search=`."""

    def __init__(self, texts: dict[str, str], sweep_directory: Path) -> None:
        """Takes its arguments out of `texts`."""
        ours = {key: texts.pop(key) for key in list(texts) if key.startswith(("hydra/", "hydra."))}
        launcher = ours.pop("hydra/launcher", "basic").replace("submitit_slurm", "slurm")
        sweeper = ours.pop("hydra/sweeper", "basic")
        self.launcher = None if launcher == "basic" else launcher
        self.search = texts.pop("search", "sac" if sweeper == "optuna" else None)
        self._directory = sweep_directory.absolute()
        self._overrides = [f"hydra.sweep.dir={as_text('', escape(str(self._directory)))}"]
        if sweeper not in ("basic", "optuna"):
            raise UsageError(f"There is no hydra/sweeper={sweeper}. To search, use search=sac.")
        if self.launcher:
            if self.launcher not in _LAUNCHERS:
                raise UsageError(f"hydra/launcher must be one of {', '.join(_LAUNCHERS)}.")
            _require(*_LAUNCHERS[self.launcher][:2], need=f"hydra/launcher={self.launcher}")
            self._overrides.append(f"hydra/launcher={self.launcher}")
        if self.search:
            _require("hydra_optuna_sweeper", "optuna", need="search=")
            library.check_choice("search", self.search)
            self._overrides.append(f"+search={self.search}")
        for key in ours:
            if not key.replace("/", ".").startswith(("hydra.launcher.", "hydra.sweeper.")):
                raise UsageError(
                    f"{key} has no effect here: of Hydra's own settings only its launcher's and "
                    "sweeper's do. To name the directory, use out=DIR."
                )
            if not (self.search if "sweeper" in key else self.launcher):
                raise UsageError(f"{key} needs search=sac or hydra/launcher=NAME. Add it.")
        self._typed = [f"{key}={text}" for key, text in ours.items()]
        if self.launcher or self.search:
            self._config()

    def launch(
        self, run_job: Callable[[str], None], names: Sequence[str], at_once: int | None
    ) -> None:
        """Have the launcher call `run_job`, which it pickles, with each name."""
        assert self.launcher is not None
        key = _LAUNCHERS[self.launcher][2]
        config = self._config(*([f"hydra.launcher.{key}={at_once}"] if key and at_once else []))
        try:
            launcher = Plugins.instance().instantiate_launcher(
                hydra_context=_context(config), task_function=partial(_task, run_job), config=config
            )
            size = len(names) if key else at_once or len(names)  # It would start all at once.
            for first in range(0, len(names), size):
                launcher.launch([[f"job={n}"] for n in names[first : first + size]], first)
        except Exception as error:  # Each launcher has its own kinds.
            raise RunError(f"The {self.launcher} launcher gave up: {error}") from error

    def search_space(self) -> dict[str, str]:
        params = self._config().hydra.sweeper.params
        return {str(key): str(text) for key, text in params.items()}

    def run_search(self, space: Mapping[str, str], trials: Trials, at_once: int) -> None:
        """Let Optuna propose trials, in batches of `at_once`."""
        import optuna

        optuna.logging.set_verbosity(logging.ERROR)
        logging.getLogger("hydra_plugins").setLevel(logging.ERROR)  # The sweep lists failures.
        storage = f"sqlite:///{(self._directory / 'study.db').as_uri()}?uri=true"
        config = self._config(
            f"hydra.sweeper.storage={as_text('', storage)}", f"hydra.sweeper.n_jobs={at_once}"
        )
        direction = str(config.hydra.sweeper.direction).rpartition(".")[2]
        study = optuna.create_study(
            storage,
            study_name=config.hydra.sweeper.study_name,
            direction=direction,
            load_if_exists=True,
        )
        OmegaConf.update(config, "hydra.sweeper.params", {}, merge=False)
        sweeper: Any = Plugins.instance().instantiate_sweeper(
            hydra_context=_context(config), task_function=lambda _: None, config=config
        )
        sweeper.sweeper.launcher = launcher = _TrialLauncher(study, trials)
        try:
            with suppress(_Stopped):
                launcher.finish_open_trials()
                sweeper.sweep([f"{key}={text}" for key, text in space.items()])
        except ValueError as error:  # No trial finished, or the study has another search space.
            raise RunError(f"Optuna gave up: {error}") from None

    def _config(self, *defaults: str) -> DictConfig:
        overrides = [*self._overrides, *defaults, *self._typed]
        try:
            return library.loader().load_configuration("sweep", overrides, RunMode.MULTIRUN)
        except (HydraException, OmegaConfBaseException) as error:
            reason = str(error).splitlines()[0]
            raise UsageError(f"Hydra refuses the sweep's settings: {reason}") from None


class _Stopped(Exception):
    pass


@dataclass
class _TrialLauncher:
    """Stands where the sweeper expects a launcher, so that trials run as any other jobs do.

    A trial that is interrupted stays open in the study, until a later command finishes its job.
    """

    study: Any
    trials: Trials

    def finish_open_trials(self) -> None:
        self._tell(self.trials.resume(self._open()))

    def launch(self, overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        numbers = self._open()[-len(overrides) :]
        values = self.trials.start(dict(zip(numbers, overrides, strict=True)))
        if self.trials.should_stop():
            self._tell(values)
        return [JobReturn(status=JobStatus.COMPLETED, _return_value=values[n]) for n in numbers]

    def _open(self) -> list[int]:
        trials = self.study.get_trials(deepcopy=False)
        return [trial.number for trial in trials if trial.state.name == "RUNNING"]

    def _tell(self, values: Mapping[int, float | None]) -> None:
        from optuna.trial import TrialState

        for number, value in values.items():
            self.study.tell(
                number, value, TrialState.FAIL if value is None else TrialState.COMPLETE
            )
        if self.trials.should_stop():
            raise _Stopped


def _task(run_job: Callable[[str], None], config: DictConfig) -> None:
    run_job(str(config.job))


def _context(config: DictConfig) -> HydraContext:
    return HydraContext(config_loader=library.loader(), callbacks=Callbacks(config))


def _require(plugin: str, extra: str, need: str) -> None:
    if not (find_spec("hydra_plugins") and find_spec(f"hydra_plugins.{plugin}")):
        raise missing_extra(need, extra)
