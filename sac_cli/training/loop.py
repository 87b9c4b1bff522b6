"""The one training loop: it advances the trainer, and measures, evaluates and saves when due."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict

from sac_cli.config import Config
from sac_cli.envs.adapter import Episode
from sac_cli.state import State
from sac_cli.training import diagnosis
from sac_cli.training.evaluation import CUT_OFF_NOTE, info_means
from sac_cli.training.evaluator import Evaluator
from sac_cli.training.events import Listener, Progress
from sac_cli.training.trainer import Trainer

SECONDS_BETWEEN_SAVES = 300.0
SECONDS_BETWEEN_PROGRESS = 0.25


class Stopped(BaseException):
    """The run was asked to stop. As no Exception, it passes through an environment's handlers."""


class Loop:
    def __init__(
        self, config: Config, trainer: Trainer, evaluator: Evaluator, listener: Listener
    ) -> None:
        self.config, self.trainer, self.evaluator = config, trainer, evaluator
        self._listener = listener
        self.seconds = 0.0
        self._recent: deque[Episode] = deque(maxlen=10)
        self._evaluating: int | None = None

    @property
    def place(self) -> str:
        """Where the run is, for the message about a fault."""
        if self._evaluating is not None:
            return f"In the evaluation at step {self._evaluating:,}"
        return f"At step {self.trainer.step + 1:,}"

    def train(self, save: Callable[[], None], should_stop: Callable[[], bool]) -> None:
        """To `total_steps`, with a save at the end. Raises Stopped between two steps if asked."""
        config, trainer, evaluator = self.config, self.trainer, self.evaluator
        self._should_stop = should_stop
        self._clock_zero = time.perf_counter() - self.seconds
        self._progress_at = saved_seconds = self.seconds
        saved_at = trainer.step
        while True:
            step = trainer.step
            if _due(config.log.every, trainer.window.start_step, step):
                self._measure()
            if evaluator.env and _due(config.eval.every, evaluator.due_at, step):
                evaluator.request(step, trainer.sound_weights())
            while evaluator.waiting and evaluator.is_ready(
                step, trainer.collector.between_episodes
            ):
                self._evaluate()
            if step >= config.total_steps:
                self._tick()
                return save()
            self._pulse()
            overdue = self.seconds - saved_seconds >= SECONDS_BETWEEN_SAVES
            if overdue or _due(config.save.every, saved_at, step):
                save()
                saved_at, saved_seconds = step, self._tick()
            self._recent += trainer.advance()
            if step < diagnosis.AFTER_STEPS <= trainer.step:
                self._diagnose()

    def conclude(self) -> None:
        """The last row and evaluation. They are in no save: a longer run would not have them."""
        step = self.trainer.step
        if self.trainer.window.start_step < step:
            self._measure()
        if self.evaluator.env and self.evaluator.due_at < step:
            self.evaluator.request(step, self.trainer.sound_weights())
        while self.evaluator.waiting:
            self._evaluate()
        self._tick()
        self._report_progress()

    def _tick(self) -> float:
        self.seconds = time.perf_counter() - self._clock_zero
        return self.seconds

    def _pulse(self) -> None:
        """Between any two steps, an evaluation's too."""
        if self._tick() - self._progress_at >= SECONDS_BETWEEN_PROGRESS:
            self._report_progress()
        if self._should_stop():
            raise Stopped

    def _report_progress(self) -> None:
        self._progress_at = self.seconds
        update, recent = self.trainer.last_update, self._recent
        lengths = [episode.length for episode in recent if episode.length]
        progress = Progress(
            self.trainer.step,
            self.seconds,
            statistics.fmean(episode.total_reward for episode in recent) if recent else None,
            statistics.fmean(lengths) if lengths else None,
            info_means(recent)["success_rate"],
            update and update.alpha,
        )
        self._listener.progressed(progress)

    def _diagnose(self) -> None:
        spec, stored = self.trainer.spaces.observation, self.trainer.replay.first_transitions()
        for text in diagnosis.units_out_of_reach(self.config, spec, *stored):
            self._listener.noted(text)

    def _measure(self) -> None:
        row = self.trainer.window.close(self.trainer.step, self._tick())
        for name in self.config.env.log_info:
            if row["episodes"] and f"info/{name}" not in row:
                self._listener.noted(
                    f"env.log_info names {name}, but no such entry came in `info`."
                )
        self._listener.measured(row)

    def _evaluate(self) -> None:
        best, self._evaluating = self.evaluator.best, next(iter(self.evaluator.waiting))
        row = self.evaluator.evaluate_next(self._pulse) | {"seconds": self._tick()}
        self._evaluating = None
        if row["cut_off"]:
            self._listener.noted(CUT_OFF_NOTE)
        self._listener.evaluated(row)
        if self.evaluator.best is not best:
            self._listener.improved(self.evaluator.best)

    def state(self) -> State:
        return {
            "trainer": self.trainer.state(),
            "evaluator": self.evaluator.state(),
            "seconds": self.seconds,
            "recent": [asdict(episode) for episode in self._recent],
        }

    def load_state(self, state: State) -> None:
        self.trainer.load_state(state["trainer"])
        self.evaluator.load_state(state["evaluator"])
        self.seconds = state["seconds"]
        self._recent.extend(Episode(**episode) for episode in state["recent"])


def _due(every: int, last: int, step: int) -> bool:
    """Whether a multiple of `every` has been passed since the step `last`."""
    return every > 0 and step // every > last // every
