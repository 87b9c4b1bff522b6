"""The Optuna study of a search, which is kept in the sweep's directory and can be continued."""

import logging
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from sac_cli.config.metric import Metric
from sac_cli.errors import UsageError
from sac_cli.storage.directory import stamp
from sac_cli.sweeps.directory import SweepDirectory

_LEAST_ROUNDS, _USUAL_RANDOM_TRIALS = 4, 10


def check_direction(sweeper: Any, metric: Metric) -> None:
    """`eval.metric` alone says what is better, for the search and for its ranking alike."""
    asked = str(sweeper.direction).rpartition(".")[2]
    if asked != "maximize" and not (asked == "minimize" and metric.sign < 0):
        raise UsageError(
            f"hydra.sweeper.direction={asked} disagrees with eval.metric={metric}, which the "
            "ranking goes by. Leave it out, and if lower is better give "
            f"eval.metric=min:{metric.name}."
        )


class Study:
    """A trial has a job for each seed, numbered in order. It stays open until they have ended."""

    def __init__(self, sweeper: Any, sweep: SweepDirectory, at_once: int, seeds: int) -> None:
        """Completes the sweeper's config."""
        import optuna

        optuna.logging.set_verbosity(logging.ERROR)
        logging.getLogger("hydra_plugins").setLevel(logging.ERROR)  # The sweep lists failures.
        # Trials that are proposed together learn nothing from each other.
        self._seeds, rounds = seeds, max(sweeper.n_trials // _LEAST_ROUNDS, 1)
        together = min(-(-at_once // seeds), max(rounds, 2))
        if sweeper.sampler.get("n_startup_trials") == _USUAL_RANDOM_TRIALS:
            sweeper.sampler.n_startup_trials = min(max(rounds, 5), _USUAL_RANDOM_TRIALS)
        sweeper.n_jobs = sweeper.n_jobs or together
        sweeper.direction = "maximize"  # A metric of which lower is better is given negated.
        self.name = sweeper.study_name = sweeper.study_name or _name_for(sweep, sweeper.storage)
        own = f"sqlite:///{(sweep.path.absolute() / 'study.db').as_uri()}?uri=true"
        sweeper.storage = sweeper.storage or own
        self._states = optuna.trial.TrialState
        self._study = optuna.create_study(
            sweeper.storage, study_name=self.name, direction="maximize", load_if_exists=True
        )
        if self._study.get_trials(deepcopy=False) and not sweep.marking():
            raise UsageError(
                f"The study {self.name} in that storage has the trials of another search. Leave "
                "hydra.sweeper.study_name out, or continue that search with its out=."
            )
        if self._study.direction.name != "MAXIMIZE":
            raise UsageError(
                f"The study in {sweep.path} was minimised, so its trials were led away from the "
                "best. Start a new search, with eval.metric=min:NAME if lower is better."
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
        trials = self._study.get_trials(deepcopy=False, states=(self._states.COMPLETE,))
        trials.sort(
            key=lambda t: (-(t.value or 0), -fmean(map(tie_break, self.jobs_of([t.number]))))
        )
        overrides = (tuple(f"{key}={value}" for key, value in t.params.items()) for t in trials)
        return [list(each) for each in dict.fromkeys(overrides)][:count]


def _name_for(sweep: SweepDirectory, shared_storage: str | None) -> str:
    """Searches that share a storage each have a study of their own."""
    if marking := sweep.marking():
        return str(marking.get("study", "sac"))  # Up to format 3 every study had that name.
    return f"sac_{stamp()}" if shared_storage else "sac"
