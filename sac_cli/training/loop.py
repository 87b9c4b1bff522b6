"""The one training loop: it advances the trainer, and measures, evaluates and saves when due."""

import gc
import math
import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass

from sac_cli import events
from sac_cli.collection.evaluation import CUT_OFF_NOTE, info_means
from sac_cli.config.schema import StopConfig
from sac_cli.envs.episodes import Episode
from sac_cli.state import State
from sac_cli.training import stopping
from sac_cli.training.callbacks import Callbacks
from sac_cli.training.diagnosis.schedule import Diagnosis
from sac_cli.training.evaluator import Evaluator
from sac_cli.training.events import Listener, Progress
from sac_cli.training.metrics import MetricsWindow
from sac_cli.training.trainer import Trainer

SECONDS_BETWEEN_SAVES = 300.0
SECONDS_BETWEEN_PROGRESS = 0.25
_GARBAGE = 1_000  # New objects, so few that looking through them takes no time.


class Stopped(BaseException):
    """The run was asked to stop. As no Exception, it passes through an environment's handlers."""


@dataclass(frozen=True)
class Schedule:
    total_steps: int
    log_every: int
    eval_every: int  # 0 for only at the end.
    save_every: int
    whole_episodes: bool  # Updates, and all else that takes time, wait for an episode's end.
    overlaps: bool  # Updates wait for the next step, which makes them itself.
    stop: StopConfig


class Loop:
    def __init__(
        self,
        schedule: Schedule,
        trainer: Trainer,
        evaluator: Evaluator,
        listener: Listener,
        diagnosis: Diagnosis,
        callbacks: Callbacks | None,
    ) -> None:
        self.schedule, self.trainer, self.evaluator = schedule, trainer, evaluator
        self._listener, self._diagnosis, self._callbacks = listener, diagnosis, callbacks
        self.stopped_by: str | None = None  # The setting or callback that finished it early.
        self._window = MetricsWindow(trainer.learner)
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
        schedule, trainer, evaluator = self.schedule, self.trainer, self.evaluator
        self._should_stop = should_stop
        self._clock_zero = time.perf_counter() - self.seconds
        self._progress_at = saved_seconds = self.seconds
        saved_at = step = trainer.step
        advance = self._episode if schedule.whole_episodes else self._step
        advance = self._collect if schedule.overlaps else advance
        self._updates_before = trainer.learner.updates
        may_stop = self._callbacks or schedule.stop != StopConfig()
        self._tell(events.Started)
        while True:
            if schedule.whole_episodes and not trainer.collector.between_episodes:
                self._episode()  # It was stopped in the middle of one, or the run ends there.
                if (step := trainer.step) >= schedule.total_steps and not trainer.collector.ended:
                    break
            if schedule.overlaps and step >= schedule.total_steps:
                break  # The last row and evaluation are to come after the last updates.
            if not schedule.overlaps and trainer.owed:
                self._catch_up()
            if step >= _next(schedule.log_every, self._window.start_step):
                self._measure()
            if evaluator.env and step >= _next(schedule.eval_every, evaluator.due_at):
                evaluator.request(step, trainer.weights())
            while evaluator.waiting and evaluator.is_ready(
                step, trainer.collector.between_episodes
            ):
                self._evaluate()
            if step >= schedule.total_steps or (may_stop and self._is_done()):
                break
            self._pulse()
            overdue = self.seconds - saved_seconds >= SECONDS_BETWEEN_SAVES
            if overdue or step >= _next(schedule.save_every, saved_at):
                save()
                saved_at, saved_seconds = step, self._tick()
            advance()
            before, step = step, trainer.step
            self._diagnosis.after_steps(before, step)
        self._tick()
        save()

    def _is_done(self) -> bool:
        self.stopped_by = stopping.met(self.schedule.stop, self.evaluator.last, self.seconds)
        if self._callbacks and self._callbacks.ask_to_end:
            self.stopped_by = stopping.BY_CALLBACK
        return self.stopped_by is not None

    def _tell(self, kind: type[events.Event], *facts: object) -> None:
        if self._callbacks:
            self._callbacks.tell(kind, *facts)

    def _catch_up(self) -> None:
        while self.trainer.owed:
            self._pulse()
            self.trainer.learn(1)

    def _collect(self) -> None:
        if episodes := self.trainer.collect():
            self._recent += episodes
            self._window.episodes += episodes
        if self._callbacks:
            self._tell(events.Stepped)
            for episode in episodes:
                self._tell(events.EpisodeEnded, *astuple(episode))

    def _step(self) -> None:
        self._collect()
        self.trainer.learn(self.trainer.owed)

    def _episode(self) -> None:
        """Nothing holds it up, not even Python's garbage collector."""
        trainer, was_collecting = self.trainer, gc.isenabled()
        gc.disable()
        try:
            while trainer.step < self.schedule.total_steps:
                self._collect()
                if trainer.collector.between_episodes:
                    return
                if self._should_stop():
                    self._tick()
                    raise Stopped
                if was_collecting and gc.get_count()[0] > _GARBAGE:
                    gc.collect(0)
        finally:
            if was_collecting:
                gc.enable()

    def conclude(self, write_last: Callable[[], None]) -> None:
        """The last updates, row and evaluation. They are in no save: a longer run would not have
        them yet."""
        if self.trainer.owed and not (self.schedule.overlaps and self.stopped_by):
            self._catch_up()
            write_last()
        step = self.trainer.step
        if self._window.start_step < step:
            self._measure()
        if self.evaluator.env and self.evaluator.due_at < step:
            self.evaluator.request(step, self.trainer.weights())
        while self.evaluator.waiting:
            self._evaluate()
        self._diagnosis.at_the_end()
        self._tell(events.Finished)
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
        learner, recent = self.trainer.learner, self._recent
        lengths = [episode.length for episode in recent if episode.length]
        progress = Progress(
            self.trainer.step,
            self.seconds,
            statistics.fmean(episode.total_reward for episode in recent) if recent else None,
            statistics.fmean(lengths) if lengths else None,
            info_means(recent)["success_rate"],
            learner.statistics().alpha if learner.updates > self._updates_before else None,
        )
        self._listener.progressed(progress)

    def _measure(self) -> None:
        self._listener.measured(row := self._window.close(self.trainer.step, self._tick()))
        self._tell(events.Measured, row)

    def _evaluate(self) -> None:
        best, self._evaluating = self.evaluator.best, next(iter(self.evaluator.waiting))
        row = self.evaluator.evaluate_next(self._pulse) | {"seconds": self._tick()}
        self._evaluating = None
        if row["cut_off"]:
            self._listener.noted(CUT_OFF_NOTE)
        self._listener.evaluated(row)
        if self.evaluator.best is not best:
            self._listener.improved(self.evaluator.best)
        self._tell(events.Evaluated, row, self.evaluator.best is not best)

    def state(self) -> State:
        return {
            "trainer": self.trainer.state(),
            "evaluator": self.evaluator.state(),
            "window": self._window.state(),
            "seconds": self.seconds,
            "recent": [asdict(episode) for episode in self._recent],
        }

    def load_state(self, state: State) -> None:
        self.trainer.load_state(state["trainer"])
        self.evaluator.load_state(state["evaluator"])
        self._window.load_state(state["window"])
        self.seconds = state["seconds"]
        self._recent.extend(Episode(**episode) for episode in state["recent"])


def _next(every: int, last: int) -> float:
    """The first multiple of `every` after the step `last`."""
    return last - last % every + every if every else math.inf
