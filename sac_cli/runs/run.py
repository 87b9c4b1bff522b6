"""One run from start to end: its parts wired together, and its saves and summary."""

import platform
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib.metadata import PackageNotFoundError, version

from threadpoolctl import threadpool_limits

from sac_cli.agent.policy import Policy
from sac_cli.agent.spec import AgentSpec, Encoder
from sac_cli.agent.weights import initial_weights
from sac_cli.config import Config
from sac_cli.config.schema import build
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.fingerprint import fingerprint
from sac_cli.envs.make import EnvFunction, Task
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.trajectory import Trajectory, digest
from sac_cli.envs.vector import instance_seed
from sac_cli.errors import (
    CallbackError,
    DivergenceError,
    EnvError,
    RunError,
    UsageError,
    write_error,
)
from sac_cli.events import Callback
from sac_cli.learners.backends import choose_backend, make_learner
from sac_cli.learners.contract import Optimisation
from sac_cli.runs.checks import (
    check_fit,
    check_masks,
    check_observations,
    check_target_entropy,
    own_encoder,
    starting_weights,
    taken_from_init,
)
from sac_cli.runs.instances import make_instances
from sac_cli.runs.retention import best_to_beat
from sac_cli.runs.watchdog import Hung
from sac_cli.storage import migration
from sac_cli.storage.datasets import read_dataset
from sac_cli.storage.directory import RunDirectory, Summary
from sac_cli.storage.saves import Saves
from sac_cli.trackers.process import Tracking, check_tracker
from sac_cli.training.assembly import make_trainer
from sac_cli.training.callbacks import Callbacks, RunAccess
from sac_cli.training.diagnosis import units_out_of_reach
from sac_cli.training.evaluator import Evaluator
from sac_cli.training.events import Broadcast, Listener
from sac_cli.training.loop import Loop, Schedule, Stopped
from sac_cli.training.run_writer import RunWriter

_AFTER_DIVERGENCE = (
    "Resuming would only repeat this. Start a new run with a lower lr or tau, or with rewards and "
    "observations scaled nearer to 1 (see reward_scale and normalise)."
)


class Run:
    def __init__(
        self,
        config: Config,
        directory: RunDirectory,
        function: EnvFunction | None,
        views: Sequence[Listener],
        resources: ExitStack,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        """Builds and checks everything, and loads the last save if there is one. Writes nothing."""
        self.config, self.directory = config, directory
        self._saves = Saves(directory.resume)
        self._exact = True  # Whether it is still the run that would have come without a break.
        self._may_save = self._is_hung = False
        self._notes: list[str] = []
        resuming = self._saves.exists()

        check_tracker(config)
        task = Task.of(config, function)
        first = Adapter(task, instance_seed(config.seed, 0))
        resources.callback(first.close)
        check_observations(config, first.spaces, is_new=not resuming)
        own = own_encoder(config, first.spaces)
        spec = self._spec = AgentSpec.of(config, first.spaces, own.description if own else None)
        optimisation = Optimisation.of(config)
        self._backend = choose_backend(config.backend, spec, optimisation)
        self._code = fingerprint(config.env.id, first.env)
        check_target_entropy(config, spec.spaces)
        check_fit(config, spec.spaces, self._backend.name, is_new=not directory.config.exists())
        weights = initial_weights(spec, config.seed, own.weights() if own else None)
        if not resuming:  # Else they come from the save.
            weights = starting_weights(config, spec, weights)
            self._notes += taken_from_init(config)
        demos = (
            list(read_dataset(config.demos, spec.spaces, config.observation))
            if config.demos
            else []
        )
        self._instances = resources.enter_context(ExitStack())
        self._instances.callback(first.close)
        instances = make_instances(config, task, first, self._instances)
        check_masks(demos, first)
        self._demos = digest(demos) if demos else None
        self._notes += instances.notes + _demos_note(demos)

        learner = make_learner(self._backend.name, spec, optimisation, weights, own)
        resources.enter_context(closing(learner))
        resources.enter_context(threadpool_limits(1, user_api="blas"))
        self._writer = RunWriter(directory, config, spec, lambda text: self._events.noted(text))
        resources.callback(self._writer.close)
        self._tracking = Tracking(directory, lambda text: self._events.noted(text))
        self._events: Broadcast = Broadcast(
            self._writer, [*views, *[self._tracking] * bool(config.track)]
        )
        trainer = self._trainer = make_trainer(
            config, spec, weights, instances.copies, learner, instances.goals, demos
        )
        eval_seed = config.seed if config.eval.seed is None else config.eval.seed
        policy_of = partial(Policy, spec, own=own)
        self._evaluator = Evaluator(
            policy_of, instances.evaluation, config.eval.episodes, eval_seed, config.metric
        )
        access = RunAccess(directory.path, trainer, instances.copies, policy_of, self._writer.log)
        self._loop = Loop(
            Schedule(
                config.total_steps,
                config.log.every,
                config.eval.every,
                config.save.every,
                config.update_timing == "episode",
                config.overlaps,
                config.stop,
            ),
            trainer,
            self._evaluator,
            self._events,
            diagnose=lambda: units_out_of_reach(spec, config.gamma, trainer.buffer),
            callbacks=Callbacks(callbacks, access) if callbacks else None,
        )
        self._versions = _versions()
        self._summary: Summary = {}
        if resuming:
            self._load()

    def execute(self, should_stop: Callable[[], bool]) -> Summary:
        """However it ends, what is sound is saved."""
        try:
            self._begin()
            try:
                self._loop.train(self._save_with_snapshots, should_stop)
                self._may_save = False
                self._loop.conclude(self._write_last)
            except Hung:
                raise
            except Stopped:
                self._save_with_snapshots()
                return self._end("interrupted")
            return self._end("finished")
        except Hung:
            return self.abandon()
        except KeyboardInterrupt:
            self._end("interrupted")
            raise
        except Exception as error:
            failure = self._failure(error)
            with suppress(OSError):  # The disk may be full.
                self._end("failed", str(failure))
            raise failure from (error.__cause__ if isinstance(error, RunError) else error)

    def abandon(self) -> Summary:
        """End without the environment, which does not answer."""
        self._is_hung = True
        if self._summary.get("status", "running") == "running":
            self._events.noted("The environment does not return, so its step is given up.")
            if trouble := self._save_what_is_sound():
                self._events.noted(trouble.strip())
            with suppress(OSError):
                self._end("interrupted")
        return self._summary

    def _failure(self, error: Exception) -> RunError:
        """Saves if that is possible, and names the cause."""
        if isinstance(error, DivergenceError):
            return DivergenceError(
                f"Training diverged at step {self._trainer.step:,}: {error} {self._last_save()} "
                + _AFTER_DIVERGENCE
            )
        if isinstance(error, CallbackError):
            with suppress(Exception):
                self._trainer.collector.take_snapshots()
            return CallbackError(f"{error}{self._save_what_is_sound()}")
        if isinstance(error, EnvError):
            return EnvError(f"{self._loop.place}: {error}{self._save_what_is_sound()}")
        if isinstance(error, OSError) and _was_writing(error):
            self._save_what_is_sound()  # It may have been another file that failed.
            return write_error(self.directory.shown, error, self._last_save())
        self._writer.noted("".join(traceback.format_exception(error)))
        self._exact &= not self._may_save  # It may have struck in the middle of a step.
        trouble = self._save_what_is_sound()
        return RunError(
            f"At step {self._trainer.step:,}: {type(error).__name__} in sac-cli itself: {error}. "
            f"{self._last_save()}{trouble} Please report it, with the traceback in train.log."
        )

    def _save_what_is_sound(self) -> str:
        """A failure here must not hide the one that led here, so it is returned as text."""
        try:
            self._save()
        except Exception as error:
            return f" Saving failed too ({error}). {self._last_save()}"
        return ""

    def _last_save(self) -> str:
        if self._saves.step is None:
            return "The run had not saved yet."
        return f"The previous save is intact, at step {self._saves.step:,}."

    def _begin(self) -> None:
        step = self._trainer.step
        self._evaluator.best = best_to_beat(
            self.directory, self._evaluator.best, step, self.config.metric
        )
        # In this order, a finished run that is being extended never looks finished too early.
        if self.directory.config.exists():
            self._write_summary("running")
        self.directory.write_config(self.config)
        self._write_summary("running")
        self._events.started(self.config, self.directory.shown, self._backend, step)
        if self._evaluator.best:
            self._writer.improved(self._evaluator.best)
        if self._trainer.warmup_steps >= self.config.total_steps:
            self._notes.append("warmup_steps covers the whole run, so nothing will be learned.")
        if lost := self._trainer.return_to_saved_episodes():
            self._exact = False
            self._notes.append(
                f"{lost} of {self.config.env.num} episodes in progress could not be replayed to "
                "the saved state, so new ones begin. The run will not match an unbroken one. If "
                "the environment carries state between episodes, give it state_dict() and "
                "load_state_dict()."
            )
        for note in self._notes:
            self._events.noted(note)
        self._may_save = True

    def _save_with_snapshots(self) -> None:
        if self._may_save:
            self._trainer.collector.take_snapshots()
            if self.config.update_timing == "episode":
                self._trainer.collector.bring_to_rest()
            self._save()

    def _save(self) -> None:
        if not self._may_save:
            return
        state = {
            "config": self.config.to_stored(),
            "spaces": self._spec.spaces.to_dict(),
            "step": self._trainer.step,
            "encoder": self._spec.to_dict()["encoder"],
            "code": self._code,
            "demos": self._demos,
            "exact": self._exact,
            "loop": self._loop.state(),
            "tables": self._writer.state(),
        }
        self._saves.write(state, self._trainer.buffer)
        self._write_last()
        self._write_summary("running")
        self._writer.noted(f"Step {self._trainer.step}: saved.")

    def _write_last(self) -> None:
        weights = self._trainer.weights()
        self._writer.write_checkpoint(self.directory.last, weights, self._trainer.step)

    def _load(self) -> None:
        try:
            saved = self._saves.peek()
            if difference := Spaces.from_dict(saved["spaces"]).any_difference(self._spec.spaces):
                raise UsageError(
                    f"The environment has changed since the save: {difference}. "
                    "Change it back, or start a new run."
                )
            if build(Encoder, saved["encoder"]) != self._spec.encoder:
                raise UsageError(
                    "The encoder's weights have other names or shapes than at the save. "
                    "Change it back, or start a new run."
                )
            if saved["demos"] != self._demos:
                raise UsageError(
                    "The demonstrations have changed since the save. Give demos= the dataset that "
                    "the run began with, or start a new run, with init= to keep the networks."
                )
            state = self._saves.read(self._trainer.buffer)
            self._loop.load_state(state["loop"])
            self._writer.load_state(state["tables"])
            self._exact, code = bool(state["exact"]), state["code"]
            before = Config.from_stored(migration.settings(state["config"]))
            self._exact &= before.lr_decay == self.config.lr_decay
            if self._trainer.step != state["step"]:
                raise ValueError("its segments do not end at its step")
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(
                f"The save in {self.directory.resume} is damaged ({error!r}). Restore it from a "
                "copy, or start a new run from its networks with init=."
            ) from None
        if damage := self._saves.damage:
            self._notes.append(
                f"{damage} Going on from the save before, at step {state['step']:,}."
            )
        if code and code.rpartition("+")[2] != self._code:
            self._notes.append(
                "The environment's code has changed since the save. The buffer holds what the old "
                "code did, and reports will keep this run apart from those of either."
            )
            code += f"+{self._code}"
        self._code = code

    def _end(self, status: str, error: str | None = None) -> Summary:
        self._writer.flush(last_try=True)
        self._writer.close()
        summary = self._write_summary(status, error)
        self._writer.noted(f"Step {self._trainer.step}: {status}. {error or ''}".rstrip())
        if not self._is_hung:
            self._instances.close()  # A machine must not wait for a plot.
        try:
            from sac_cli.reports.plots import draw_run  # Matplotlib is slow to load.

            draw_run(self.directory)
        except Exception as problem:
            if error is None:
                self._events.noted(f"curves.png was not drawn: {problem!r}")
        self._tracking.close()
        return summary

    def _write_summary(self, status: str, error: str | None = None) -> Summary:
        seconds, steps = self._loop.seconds, self._trainer.step
        final, best = self._evaluator.last if status == "finished" else {}, self._evaluator.best
        stopped_by = self._loop.stopped_by if status == "finished" else None
        if stopped_by in (settings := self.config.settings()):
            stopped_by = f"{stopped_by}={settings[stopped_by]}"
        self._summary = {
            "status": status,
            "env": self.config.env.id,
            "steps": steps,
            "updates": self._trainer.learner.updates,
            "seconds": seconds,
            "steps_per_second": steps / seconds if seconds else None,
            "backend": self._backend.name,
            "final_return": final.get("return"),
            "final_cut_off": final.get("cut_off", False),
            "best_return": best.get("return"),
            "best_cut_off": best.get("cut_off", False),
            "final_metric": final.get("metric"),
            "best_metric": best.get("metric"),
            "stopped_by": stopped_by,
            "best_step": best.get("step"),
            "target_entropy": self._spec.temperature.target_entropy,
            "exact": self._exact,
            "code": self._code,
            "demos": self._demos,
            "error": error,
            "versions": self._versions,
        }
        self.directory.write_summary(self._summary)
        return self._summary


def _demos_note(demos: Sequence[Trajectory]) -> list[str]:
    if not demos:
        return []
    steps, total = sum(len(d.rewards) for d in demos), sum(d.rewards.sum() for d in demos)
    return [
        f"Half of each batch comes from the demonstrations: {len(demos):,} episode(s), {steps:,} "
        f"steps, and a mean return of {total / len(demos):.4g}."
    ]


def _was_writing(error: OSError) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    return any(
        name.startswith(("sac_cli.storage.", "sac_cli.training.run_writer")) for name in modules
    )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("sac-cli", "gymnasium", "mujoco", "numba", "numpy", "torch"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
