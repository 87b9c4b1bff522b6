"""One run from start to end: its parts wired together, and its saves and summary."""

import os
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

from threadpoolctl import threadpool_limits

from sac_cli.agent.policy import Policy
from sac_cli.agent.spec import AgentSpec, Encoder
from sac_cli.agent.weights import initial_weights
from sac_cli.collection.resumable import LONGEST_RECORDING
from sac_cli.config import Config
from sac_cli.config.schema import build
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.fingerprint import fingerprint
from sac_cli.envs.goals import has_goals
from sac_cli.envs.make import EnvFunction, Task
from sac_cli.envs.spaces import Spaces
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
    check_observations,
    check_repeated_masks,
    check_target_entropy,
    image_notes,
    own_encoder,
    starting_weights,
    stored_spaces,
    taken_from_init,
)
from sac_cli.runs.demos import check_masks, demos_notes, open_demos
from sac_cli.runs.exactness import Exactness, platform_of, versions
from sac_cli.runs.fitting import fitted
from sac_cli.runs.instances import make_instances
from sac_cli.runs.retention import best_to_beat
from sac_cli.runs.watchdog import Hung
from sac_cli.storage import migration
from sac_cli.storage.directory import RunDirectory, Summary
from sac_cli.storage.saves import Saves
from sac_cli.trackers.process import Tracking, check_tracker
from sac_cli.training.assembly import make_trainer
from sac_cli.training.callbacks import Callbacks, RunAccess
from sac_cli.training.diagnosis.schedule import Diagnosis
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
        self.directory = directory
        self._saves = Saves(directory.resume)
        self._exactness = Exactness()
        self._may_save = self._is_hung = False
        self._notes: list[str] = []
        resuming = self._is_resumed = self._saves.exists()

        check_tracker(config)
        task = Task.of(config, function, stored_spaces(config, self._saves))
        first = Adapter(task, instance_seed(config.seed, 0))
        resources.callback(first.close)
        if not resuming:
            config, self._notes = fitted(config, first.spaces, has_goals(first.env))
        self.config = config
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
            self._notes += taken_from_init(config, spec.spaces)
        demos = open_demos(config, spec.spaces)
        self._instances = resources.enter_context(ExitStack())
        self._instances.callback(first.close)
        instances = make_instances(config, task, first, self._instances, self._was_relabelled())
        check_masks(demos, first.has_given_a_mask)
        if not resuming:
            check_repeated_masks(first)
        self._demos = demos.survey.digest if demos else None
        self._relabels = instances.goals is not None
        self._notes += image_notes(config, spec.spaces) + instances.notes
        if demos:
            self._notes += demos_notes(demos, config, self._code)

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
        self._access = RunAccess(
            directory.path, trainer, instances.copies, policy_of, self._writer.log
        )
        self._diagnosis = Diagnosis(config, spec, trainer, self._evaluator, self._events.noted)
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
            self._diagnosis,
            callbacks=Callbacks(callbacks, self._access) if callbacks else None,
        )
        self._versions = versions()
        self._platform = platform_of(config, self._backend.name, self._versions)
        self._summary: Summary = {}
        if resuming:
            self._load()
            self._doubt_what_no_save_holds(first)

    def _was_relabelled(self) -> bool | None:
        if not self._is_resumed:
            return None
        return "ends_on_success" in self._saves.peek().get("loop", {}).get("trainer", {})

    def _doubt_what_no_save_holds(self, env: Adapter) -> None:
        """A replay shows that the episode in progress repeats, and nothing of the next ones."""
        remedy = "Give it state_dict() and load_state_dict(), even if its state is {}."
        if name := env.unsaved_state():
            self._exactness.doubt(
                f"{name} may carry state between episodes, which no save holds. {remedy}"
            )
        elif self._access.has_steered and not env.snapshot():
            self._exactness.doubt(
                f"A callback may have changed the environment, which no save holds. {remedy}"
            )
        if unset := [name for name in self.directory.variable_names() if name not in os.environ]:
            reason = f"The run began with hydra.job.env_set.{unset[0]}, which is not set now."
            self._exactness.doubt(reason)
            self._notes.append(f"{reason} If the task needs it, stop and resume with it.")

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
        if self._may_save:
            self._exactness.lose("An error struck, perhaps in the middle of a step.")
        trouble = self._save_what_is_sound()
        if _is_out_of_memory(error):
            return RunError(
                f"At step {self._trainer.step:,} the memory ran out. {self._last_save()}{trouble} "
                "Give it more, or start a run with a lower batch_size or smaller networks."
            )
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
        if self._is_resumed:
            self._return_to_saved_episodes()
            self._notes.append(self._exactness.note())
        for note in self._notes:
            self._events.noted(note)
        self._may_save = True

    def _return_to_saved_episodes(self) -> None:
        too_long = self._trainer.collector.too_long_to_replay()
        if not (lost := self._trainer.return_to_saved_episodes()):
            return
        episodes = f"{lost} of {self.config.env.num} episodes in progress"
        if too_long:
            reason = (
                f"{episodes} had over {LONGEST_RECORDING:,} steps, the most that a save replays, "
                "so new ones begin. For an exact resume, set env.max_episode_steps."
            )
        else:
            reason = (
                f"{episodes} could not be replayed to the saved state, so new ones begin. Either "
                "the environment does not follow from its seed and the actions, or it carries "
                "state between episodes and needs state_dict() and load_state_dict()."
            )
        if self._exactness.exact is False:  # For another reason, which the note on that gives.
            self._notes.append(reason)
        self._exactness.lose(reason)

    def _save_with_snapshots(self) -> None:
        if self._may_save:
            self._trainer.collector.take_snapshots()
            if self.config.update_timing == "episode":
                self._trainer.collector.bring_to_rest()
            self._save()

    def _save(self) -> None:
        if not self._may_save:
            return
        if self._trainer.is_sampling:
            self._exactness.lose("The environment failed in the middle of relabelling a batch.")
        state = {
            "config": self.config.to_stored(),
            "spaces": self._spec.spaces.to_dict(),
            "step": self._trainer.step,
            "encoder": self._spec.to_dict()["encoder"],
            "code": self._code,
            "demos": self._demos,
            "exact": self._exactness.state(),
            "platform": self._platform,
            "steered": self._access.has_steered,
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
            self._exactness.load_state(state["exact"])
            self._exactness.compare_platforms(state["platform"], self._platform)
            self._access.has_steered, code = bool(state["steered"]), state["code"]
            before = Config.from_stored(migration.settings(state["config"]))
            if before.lr_decay != self.config.lr_decay:
                self._exactness.lose("lr_decay has changed.")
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
            self._exactness.doubt("The environment's code has changed.")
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
            "her": self._relabels,
            "images": [part.name for part in self._spec.spaces.observation.parts if part.image],
            "exact": self._exactness.exact,
            "exact_reason": self._exactness.reason,
            "diagnoses": self._diagnosis.findings,
            "code": self._code,
            "demos": self._demos,
            "error": error,
            "versions": self._versions,
        }
        self.directory.write_summary(self._summary)
        return self._summary


def _is_out_of_memory(error: Exception) -> bool:
    """On a CPU, torch raises a plain RuntimeError."""
    words = "can't allocate memory", "not enough memory", "out of memory"
    return isinstance(error, MemoryError) or any(each in str(error) for each in words)


def _was_writing(error: OSError) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    return any(
        name.startswith(("sac_cli.storage.", "sac_cli.training.run_writer")) for name in modules
    )
