"""The Optuna study of a search, which is kept in the sweep's directory and can be continued."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

_LEAST_ROUNDS, _USUAL_RANDOM_TRIALS = 4, 10


class Study:
    """A trial has a job for each seed, numbered in order. It stays open until they have ended."""

    def __init__(self, sweeper: Any, directory: Path, at_once: int, seeds: int) -> None:
        """Completes the sweeper's config."""
        import optuna

        optuna.logging.set_verbosity(logging.ERROR)
        logging.getLogger("hydra_plugins").setLevel(logging.ERROR)  # The sweep lists failures.
        # Trials that are proposed together learn nothing from each other.
        self._seeds, rounds = seeds, max(sweeper.n_trials // _LEAST_ROUNDS, 1)
        together = min(-(-at_once // seeds), max(rounds, 2))
        if sweeper.sampler.get("n_startup_trials") == _USUAL_RANDOM_TRIALS:
            sweeper.sampler.n_startup_trials = min(max(rounds, 5), _USUAL_RANDOM_TRIALS)
        own = f"sqlite:///{(directory.absolute() / 'study.db').as_uri()}?uri=true"
        sweeper.storage, sweeper.n_jobs = sweeper.storage or own, sweeper.n_jobs or together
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

    def jobs_of(self, trials: Sequence[int]) -> list[int]:
        return [trial * self._seeds + k for trial in trials for k in range(self._seeds)]

    def values(self, merits: Mapping[int, float | Exception]) -> dict[int, float | Exception]:
        """From the jobs' to those of the trials that have ended. A failed seed fails its trial."""
        values: dict[int, float | Exception] = {}
        for trial in dict.fromkeys(number // self._seeds for number in merits):
            own = [merits[number] for number in self.jobs_of([trial]) if number in merits]
            numbers = [each for each in own if not isinstance(each, Exception)]
            if len(own) == self._seeds:
                errors = [each for each in own if isinstance(each, Exception)]
                values[trial] = errors[0] if errors else fmean(numbers)
        return values

    def tell(self, values: Mapping[int, float | Exception]) -> None:
        for number, value in values.items():
            if isinstance(value, Exception):
                self._study.tell(number, state=self._states.FAIL)
            else:
                self._study.tell(number, value)

    def leaders(self, count: int, tie_break: Callable[[int], float]) -> list[list[str]]:
        """The best different trials, each as its overrides."""
        sign = -1 if self._study.direction.name == "MAXIMIZE" else 1
        trials = self._study.get_trials(deepcopy=False, states=(self._states.COMPLETE,))
        trials.sort(
            key=lambda t: (sign * (t.value or 0), -fmean(map(tie_break, self.jobs_of([t.number]))))
        )
        overrides = (tuple(f"{key}={value}" for key, value in t.params.items()) for t in trials)
        return [list(each) for each in dict.fromkeys(overrides)][:count]
