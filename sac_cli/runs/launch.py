"""From a request to a run, new or resumed."""

import os
import shutil
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from omegaconf import DictConfig, ListConfig, OmegaConf

from sac_cli.config import Config, rules
from sac_cli.config.references import each_text, escape
from sac_cli.config.schema import Settings, flatten
from sac_cli.envs.function_ids import function_id
from sac_cli.envs.make import EnvFunction
from sac_cli.errors import RunError, UsageError
from sac_cli.events import Callback
from sac_cli.hydra_app import plugins
from sac_cli.hydra_app.interpolation import settings_of
from sac_cli.hydra_app.layers import compose_job, for_variables, job_variables
from sac_cli.hydra_app.project import Project, shipped
from sac_cli.runs.resuming import resumed_config
from sac_cli.runs.run import Run
from sac_cli.runs.watchdog import Hung, Watchdog
from sac_cli.storage.directory import (
    RunDirectory,
    Summary,
    exclusive,
    make_directory,
    stamp,
)
from sac_cli.training.events import Listener


@dataclass(frozen=True)
class Outcome:
    config: Config
    directory: Path
    summary: Summary
    signal: int | None = None  # The one that stopped the run.


def launch(
    settings: Settings,
    function: EnvFunction | None = None,
    listeners: Sequence[Listener] = (),
    last_words: Callable[[Outcome], object] = lambda _: None,
    project: Project | None = None,
    callbacks: Sequence[Callback] = (),
) -> Outcome:
    """Train as the settings say. Among them may be `out` or `resume`.

    `last_words` is called instead of returning, if the process must end under a hung environment.
    """
    settings = dict(settings)
    out, resume = (pop_path(settings, key) for key in ("out", "resume"))
    given = partial(Run, function=function, views=listeners, callbacks=callbacks), last_words
    if resume is not None:
        if out is not None:
            raise UsageError("A resumed run stays in its directory. Leave out= out.")
        directory = RunDirectory(resume)
        if project and project.overrides:
            os.environ.update(job_variables(for_variables(project), directory.read_config()))
        return _watched(settings, directory, *given)
    project = project or shipped()
    if out is not None:  # So that interpolations know of it.
        settings["out"] = out
    job = compose_job(settings, project, "hydra.run.dir", "hydra.job.env_set")
    if job.composed.grids:
        raise UsageError("This experiment is a sweep. Add -m.")
    directory = RunDirectory(rules.path(str(job.hydra["hydra.run.dir"])))
    directory.check_free()
    train = partial(_watched, job.config, directory, *given)
    if not plugins.customised(job.composed):
        return train()
    is_new = not directory.path.exists()
    make_directory(directory.path)
    directory.write_variable_names(job.hydra["hydra.job.env_set"])
    try:
        return plugins.as_hydra_job(job, directory.path, train)
    except UsageError:
        if is_new and not directory.config.exists():
            shutil.rmtree(directory.path)
        raise


def _watched(
    request: Config | Settings,
    directory: RunDirectory,
    make_run: Callable[..., Run],
    last_words: Callable[[Outcome], object],
) -> Outcome:
    """`request` is a new run's config, or the changes with which to resume."""
    with Watchdog(spared=psutil.Process().children()) as stop, suppress(Hung), ExitStack() as held:
        outcome = None
        config, run = _prepare(request, directory, make_run, held)
        if run is None:
            return Outcome(config, directory.shown, directory.read_summary())
        stop.last_resort = lambda n: last_words(Outcome(config, directory.shown, run.abandon(), n))
        stop.has_begun = True
        outcome = Outcome(config, directory.shown, run.execute(stop))
    if outcome is None:  # It was stopped while it started.
        signal.raise_signal(stop.signal or signal.SIGINT)
        raise RunError("The run was stopped by a signal before it began.")
    return replace(outcome, signal=stop.signal)


def _prepare(
    request: Config | Settings,
    directory: RunDirectory,
    make_run: Callable[..., Run],
    held: ExitStack,
) -> tuple[Config, Run | None]:
    """There is no Run for one that has finished."""
    if isinstance(request, Config):
        run = make_run(request, directory, resources=held)
        make_directory(directory.path)
        held.enter_context(exclusive(directory.path))
        if directory.config.exists():  # Another process has come first.
            directory.check_free()
        return request, run
    directory.read_config()  # Leave no lock file where there is no run.
    held.enter_context(exclusive(directory.path))
    config = resumed_config(directory, request)
    if directory.is_finished(config):
        return config, None
    return config, make_run(config, directory, resources=held)


def pop_path(settings: Settings, key: str) -> Path | None:
    value = settings.pop(key, None)
    return None if value is None else rules.checked(key, value, rules.path)


def launch_from_python(env: Any, callbacks: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    callbacks = [callbacks] if callable(callbacks) else callbacks
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise UsageError("callbacks must be a list of functions, each of which takes an event.")
    settings = flatten(_plain(keywords))
    function = env if callable(env) else None
    if isinstance(env, DictConfig):
        settings = settings_of(env) | settings
        if not settings.keys() & {"out", "resume"} and (theirs := plugins.callers_directory()):
            settings["out"] = str(theirs if RunDirectory(theirs).is_free() else theirs / stamp())
    elif isinstance(env, dict):
        settings = flatten({"env": _plain(env)}) | settings
    elif function or isinstance(env, str):
        settings["env"] = function_id(env) if function else env
    elif env is not None:
        raise UsageError(
            "train needs an id or a function that makes the environment, not an instance, "
            "since it makes another to evaluate in: train(lambda: MyEnv(...))."
        )
    outcome = launch(settings, function, callbacks=callbacks)
    if outcome.signal is not None:
        signal.raise_signal(outcome.signal)  # Now that the run is saved, it has its usual effect.
        if outcome.summary["status"] != "finished":
            raise RunError(f"The run in {outcome.directory} was stopped by a signal, and saved.")
    return outcome.summary | {"directory": str(outcome.directory.absolute())}


def _plain(value: Any) -> Any:
    """Scripts pass paths, tuples and NumPy's numbers where a command line has text and lists."""
    if isinstance(value, DictConfig | ListConfig):
        return each_text(OmegaConf.to_container(value, resolve=True), escape)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
