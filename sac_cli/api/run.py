"""One run from start to end: its parts wired together, and its saves and summary."""

import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib.metadata import PackageNotFoundError, version

from threadpoolctl import threadpool_limits

from sac_cli.agent.weights import initial_weights
from sac_cli.api.checks import check_fit, starting_weights
from sac_cli.config import Config
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.copies import Copies
from sac_cli.envs.make import EnvFunction
from sac_cli.envs.spaces import Spaces
from sac_cli.errors import DivergenceError, EnvError, RunError, UsageError
from sac_cli.learners.backends import choose_backend, make_learner
from sac_cli.runs.directory import RunDirectory, Summary
from sac_cli.runs.saves import Saves
from sac_cli.state import derived_seed
from sac_cli.training.events import Listener
from sac_cli.training.loop import Loop
from sac_cli.training.normaliser import Normaliser
from sac_cli.training.recorder import Recorder
from sac_cli.training.trainer import Trainer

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
        listeners: Sequence[Listener],
        resources: ExitStack,
    ) -> None:
        """Builds and checks everything, and loads the last save if there is one. Writes nothing."""
        self.config, self.directory = config, directory
        self._saves = Saves(directory.resume)
        self._backend = choose_backend(config)
        resuming = self._saves.exists()

        with ExitStack() as until_taken_over:
            env = until_taken_over.enter_context(closing(Adapter(config.env, function)))
            spaces = self._spaces = env.spaces
            check_fit(config, spaces)
            if resuming:  # It was checked when the run began, and the weights come from the save.
                weights = initial_weights(config, spaces.observation.size, spaces.action.size)
            else:
                weights = starting_weights(config, spaces)
                env.check(derived_seed(config.seed, "check"))
            until_taken_over.pop_all()
        copies = resources.enter_context(closing(Copies(config.env, env, function)))
        eval_env = None
        if config.eval.episodes:
            eval_env = resources.enter_context(closing(_second_instance(config, function)))

        learner = make_learner(self._backend.name, config, weights, spaces.action.size)
        resources.enter_context(closing(learner))
        resources.enter_context(threadpool_limits(1, user_api="blas"))
        self._recorder = Recorder(directory, config, spaces)
        self._listeners = [self._recorder, *listeners]
        self._trainer = Trainer(config, copies, learner, Normaliser(config, weights))
        self._loop = Loop(config, self._trainer, eval_env, self._listeners)
        self._versions = _versions()
        if resuming:
            self._load()

    def execute(self, should_stop: Callable[[], bool]) -> Summary:
        try:
            self._begin()
            finished = self._loop.run(self._save, should_stop)
            summary = self._end("finished" if finished else "interrupted")
        except KeyboardInterrupt:
            self._end("interrupted")
            raise
        except DivergenceError as error:
            message = f"{error} {self._last_save()} {_AFTER_DIVERGENCE}"
            raise self._failed(DivergenceError(message)) from None
        except EnvError as error:
            raise self._failed(error) from error.__cause__
        except OSError as error:
            message = (
                f"Cannot write to {self.directory.path}: {error.strerror or error}. "
                f"{self._last_save()} Free some disk space, or move the directory, and resume."
            )
            raise self._failed(RunError(message)) from error
        except Exception as error:
            self._failed(error)
            raise
        return summary

    def _last_save(self) -> str:
        if not self._saves.exists():
            return "The run had not saved yet."
        return f"The previous save is intact, at step {self._saves.peek()['step']:,}."

    def _begin(self) -> None:
        self._keep_closing_best()
        # In this order, a finished run that is being extended never looks finished too early.
        if self.directory.config.exists():
            self._write_summary("running")
        self.directory.write_config(self.config)
        self._write_summary("running")
        for listener in self._listeners:
            listener.started(self.config, self.directory.path, self._backend, self._trainer.step)
        # Checkpoints may be ahead of the save, as the tables were.
        if best := self._loop.best:
            self._recorder.improved(best["weights"], best["step"])
        else:
            self.directory.best.unlink(missing_ok=True)
        if self.config.warmup_steps >= self.config.total_steps:
            self._loop.note("warmup_steps covers the whole run, so nothing will be learned.")

    def _keep_closing_best(self) -> None:
        """A longer run drops the evaluation that closed this one, but must not lose its policy."""
        summary, step = self.directory.read_summary(), self._trainer.step
        if summary.get("best_step") == step != self._loop.best.get("step"):
            kept = self.directory.checkpoints / f"step-{step}.safetensors"
            self._recorder.write_checkpoint(kept, self._trainer.weights(), step)

    def _save(self) -> None:
        state = {
            "config": self.config.to_dict(),
            "spaces": self._spaces.to_dict(),
            "step": self._trainer.step,
            "loop": self._loop.state(),
            "tables": self._recorder.state(),
        }
        self._saves.write(state, self._trainer.replay)
        weights = self._trainer.weights()
        self._recorder.write_checkpoint(self.directory.last, weights, self._trainer.step)
        self._write_summary("running")
        self._recorder.noted(f"Step {self._trainer.step}: saved.")

    def _load(self) -> None:
        try:
            saved_spaces = Spaces.from_dict(self._saves.peek()["spaces"])
            if saved_spaces != self._spaces:
                difference = saved_spaces.difference(self._spaces) or "its action bounds differ"
                raise UsageError(
                    f"The environment has changed since the save: {difference}. "
                    "Change it back, or start a new run."
                )
            state = self._saves.read(self._trainer.replay)
            self._loop.load_state(state["loop"])
            self._recorder.load_state(state["tables"])
            if self._trainer.step != state["step"]:
                raise ValueError("its segments do not end at its step")
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(
                f"The save in {self.directory.resume} is damaged ({error!r}). Restore it from a "
                "copy, or start a new run from its networks with init=."
            ) from None

    def _end(self, status: str, error: str | None = None) -> Summary:
        summary = self._write_summary(status, error)
        self._recorder.noted(f"Step {self._trainer.step}: {status}. {error or ''}".rstrip())
        from sac_cli.analysis.plots import draw_run  # Matplotlib is slow to load.

        if self.directory.evaluations.exists():
            draw_run(self.directory)
        return summary

    def _failed(self, error: Exception) -> Exception:
        with suppress(OSError):  # The disk may be full.
            self._end("failed", str(error) if isinstance(error, RunError) else repr(error))
        return error

    def _write_summary(self, status: str, error: str | None = None) -> Summary:
        loop, steps, alpha = self._loop, self._trainer.step, self.config.alpha
        summary = {
            "status": status,
            "env": self.config.env.id,
            "steps": steps,
            "updates": self._trainer.learner.updates,
            "seconds": loop.seconds,
            "steps_per_second": steps / loop.seconds if loop.seconds else None,
            "backend": self._backend.name,
            "final_return": loop.last_return if status == "finished" else None,
            "best_return": loop.best.get("return"),
            "best_step": loop.best.get("step"),
            "target_entropy": alpha.target(self._spaces.action.size) if alpha.learned else None,
            "error": error,
            "versions": self._versions,
        }
        self.directory.write_summary(summary)
        return summary


def _second_instance(config: Config, function: EnvFunction | None) -> Adapter:
    try:
        return Adapter(config.env, function)
    except EnvError as error:
        raise EnvError(
            f"{error}\nThat was a second instance, for evaluation. "
            "If there can be only one, train with eval.episodes=0."
        ) from error.__cause__


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("sac-cli", "gymnasium", "mujoco", "numba", "numpy", "torch"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
