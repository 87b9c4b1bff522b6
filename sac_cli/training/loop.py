"""The one training loop: it advances the trainer, and measures, evaluates and saves when due."""

import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence

from sac_cli.agent.policy import Policy
from sac_cli.config import Config
from sac_cli.envs.adapter import Adapter
from sac_cli.errors import DivergenceError, EnvError
from sac_cli.state import State, Weights, derived_seed
from sac_cli.training.evaluation import CUT_OFF_NOTE, evaluate
from sac_cli.training.events import Listener, Progress
from sac_cli.training.trainer import Trainer

SECONDS_BETWEEN_SAVES = 300.0
SECONDS_BETWEEN_PROGRESS = 0.25


class _Stopped(Exception):
    pass


class Loop:
    def __init__(
        self,
        config: Config,
        trainer: Trainer,
        eval_env: Adapter | None,
        listeners: Sequence[Listener],
    ) -> None:
        self.config, self.trainer = config, trainer
        self._eval_env, self._listeners = eval_env, listeners
        self.seconds = 0.0
        self.evaluated_at = 0
        self.last_return: float | None = None
        self.best: State = {}  # The best evaluation's `return`, `step` and `weights`.
        self._recent: deque[float] = deque(maxlen=10)
        self._notes: set[str] = set()

    def run(self, save: Callable[[], None], should_stop: Callable[[], bool]) -> bool:
        """Returns whether the run finished. Unless it diverges, it is saved however it ends."""
        self._should_stop = should_stop
        self._clock_zero = time.perf_counter() - self.seconds
        self._progress_at = self._saved_seconds = self.seconds
        self._saved_at, self._save_now = self.trainer.step, save
        self._place = ""
        self._closing = False
        try:
            self._train()
            # What follows is not part of the save: a longer run would not have done it here.
            self._save()
            self._closing = True
            self._close()
        except _Stopped:
            self._save()
            return False
        except EnvError as error:
            self._save()
            raise EnvError(f"{self._place}: {error}") from error.__cause__
        except DivergenceError as error:
            raise DivergenceError(
                f"Training diverged at step {self.trainer.step:,}: {error}"
            ) from None
        finally:
            self._tick()
        return True

    def _train(self) -> None:
        config, trainer = self.config, self.trainer
        self._place = f"At step {trainer.step:,}"
        if restarted := trainer.collector.start():
            self.note(
                f"{restarted} of {config.env.num} episodes in progress could not be replayed to "
                "the saved state, so new ones begin. The run will not match an unbroken one."
            )
        while True:
            step = trainer.step
            if _due(config.log.every, trainer.window.start_step, step):
                self._measure()
            if _due(config.eval.every, self.evaluated_at, step):
                self._evaluate()
            if step >= config.total_steps:
                return
            self._pulse()
            overdue = self.seconds - self._saved_seconds >= SECONDS_BETWEEN_SAVES
            if overdue or _due(config.save.every, self._saved_at, step):
                self._save()
            try:
                for episode in trainer.advance():
                    self._recent.append(episode.total_reward)
            except EnvError:
                self._place = f"At step {step + 1:,}"
                raise

    def _close(self) -> None:
        if self.trainer.window.start_step < self.trainer.step:
            self._measure()
        if self.evaluated_at < self.trainer.step:
            self._evaluate()
        self._report_progress()

    def _tick(self) -> float:
        self.seconds = time.perf_counter() - self._clock_zero
        return self.seconds

    def _pulse(self) -> None:
        """Between any two steps, an evaluation's too."""
        if self._should_stop():
            raise _Stopped
        if self._tick() - self._progress_at >= SECONDS_BETWEEN_PROGRESS:
            self._report_progress()

    def _report_progress(self) -> None:
        self._progress_at = self.seconds
        update = self.trainer.last_update
        recent = statistics.fmean(self._recent) if self._recent else None
        progress = Progress(self.trainer.step, self.seconds, recent, update and update.alpha)
        for listener in self._listeners:
            listener.progressed(progress)

    def _measure(self) -> None:
        row = self.trainer.window.close(self.trainer.step, self._tick())
        for name in self.config.env.log_info:
            if row["episodes"] and f"info/{name}" not in row:
                self.note(f"env.log_info names {name}, but no such entry came in `info`.")
        for listener in self._listeners:
            listener.measured(row)

    def _evaluate(self) -> None:
        if self._eval_env is None:
            return
        step, weights = self.trainer.step, self.trainer.sound_weights()
        self._place = f"In the evaluation at step {step:,}"
        episodes = range(self.config.eval.episodes)
        seeds = (derived_seed(self.config.seed, "evaluation", k) for k in episodes)
        policy = Policy(weights, self.trainer.spaces)
        result = evaluate(self._eval_env, policy, seeds, each_state=self._pulse)
        if result.cut_off:
            self.note(CUT_OFF_NOTE)
        row = {"step": step, **result.figures(), "seconds": self._tick()}
        self.evaluated_at, self.last_return = step, row["return_mean"]
        for listener in self._listeners:
            listener.evaluated(row)
        if not self.best or row["return_mean"] > self.best["return"]:
            self._improve(row["return_mean"], step, weights)

    def _improve(self, mean_return: float, step: int, weights: Weights) -> None:
        self.best = {"return": mean_return, "step": step, "weights": weights}
        for listener in self._listeners:
            listener.improved(weights, step)

    def _save(self) -> None:
        if not self._closing:
            self._tick()
            self._save_now()
            self._saved_at, self._saved_seconds = self.trainer.step, self._tick()

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            for listener in self._listeners:
                listener.noted(text)

    def state(self) -> State:
        return {
            "trainer": self.trainer.state(),
            "seconds": self.seconds,
            "evaluated_at": self.evaluated_at,
            "last_return": self.last_return,
            "best": self.best,
            "recent": list(self._recent),
        }

    def load_state(self, state: State) -> None:
        self.trainer.load_state(state["trainer"])
        self.seconds, self.evaluated_at = state["seconds"], state["evaluated_at"]
        self.last_return, self.best = state["last_return"], state["best"]
        self._recent.extend(state["recent"])


def _due(every: int, last: int, step: int) -> bool:
    """Whether a multiple of `every` has been passed since the step `last`."""
    return every > 0 and step // every > last // every
