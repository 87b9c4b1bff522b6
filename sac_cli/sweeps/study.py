"""The Optuna study of a search, which is kept in the sweep's directory and can be continued."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any


class Study:
    """A trial's job has the trial's number. One that is interrupted stays open until it ends."""

    def __init__(self, sweeper: Any, directory: Path, at_once: int) -> None:
        """Completes the sweeper's config."""
        import optuna

        optuna.logging.set_verbosity(logging.ERROR)
        logging.getLogger("hydra_plugins").setLevel(logging.ERROR)  # The sweep lists failures.
        own = f"sqlite:///{(directory.absolute() / 'study.db').as_uri()}?uri=true"
        sweeper.storage, sweeper.n_jobs = sweeper.storage or own, sweeper.n_jobs or at_once
        sweeper.study_name = sweeper.study_name or "sac"
        self._states = optuna.trial.TrialState
        self._study = optuna.create_study(
            sweeper.storage,
            study_name=sweeper.study_name,
            direction=str(sweeper.direction).rpartition(".")[2],
            load_if_exists=True,
        )
        if sweeper.sampler.get("seed") is not None:  # Else it would propose the same again.
            sweeper.sampler.seed += len(self._study.get_trials(deepcopy=False))

    def open_trials(self) -> list[int]:
        trials = self._study.get_trials(deepcopy=False)
        return [trial.number for trial in trials if trial.state == self._states.RUNNING]

    def tell(self, returns: Mapping[int, float | Exception]) -> None:
        for number, value in returns.items():
            if isinstance(value, Exception):
                self._study.tell(number, state=self._states.FAIL)
            else:
                self._study.tell(number, value)
