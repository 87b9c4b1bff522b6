"""One environment as the agent sees it: flat finite observations in, flat actions out."""

import reprlib
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from sac_cli.envs import snapshots
from sac_cli.envs.checksums import checksum, matches
from sac_cli.envs.describe import describe, in_its_types
from sac_cli.envs.episodes import Episode, Tally, number
from sac_cli.envs.faults import OLD_API, BrokenContract, crash, users_code
from sac_cli.envs.goals import GoalFacts, GoalInterface, Goals, Infos
from sac_cli.envs.layers import layers_of, refuse_running_statistics
from sac_cli.envs.make import Env, Task, env_maker
from sac_cli.envs.masks import MaskReader
from sac_cli.envs.process_state import ProcessState, torch_has_drawn
from sac_cli.envs.spaces.leaves import SpaceMismatch, leaf, untracked
from sac_cli.errors import EnvError, UsageError
from sac_cli.state import LARGEST_FLOAT32, Array, Observation, first_not_finite

# How the old API fails inside Gymnasium's wrappers, before the adapter sees any result.
_OLD_API_SYMPTOMS = {
    "reset() got an unexpected keyword argument": "reset does not take seed and options",
    "values to unpack (expected 5, got 4)": "step returns 4 values",
}


class Outcome(NamedTuple):
    observation: Observation
    reward: float
    terminated: bool
    truncated: bool
    episode: Episode | None  # With the step that ends it.
    goal: GoalFacts | None = None  # Once the adapter tracks goals.


@dataclass(frozen=True)
class Recording:
    """Enough to bring a deterministic environment back to where it was in an episode."""

    seed: int
    actions: Array
    checksums: NDArray[np.uint32]  # Of the reset, and of each action's outcome.
    ended: bool
    snapshot_before: bytes
    snapshot_after: bytes | None  # None if the environment could no longer be asked.


class Adapter:
    """Wraps every instance: each copy that collects, and the one that evaluates."""

    def __init__(self, task: Task, seed: int = 0) -> None:
        """`seed` is for what the constructor draws from the global generators."""
        self._process = ProcessState()
        self._logged, self._closed = task.env.log_info, False
        self._tally = Tally(self._logged)
        self.info: Mapping[str, Any] = {}  # Of the latest reset or step.
        self.task = task
        self._goals: Goals | None = None
        self._spare: Adapter | None = None  # For goal functions that change their instance.
        try:
            self.env = self._make(task, seed)
        except BaseException:
            self._process.release()
            raise
        layers = layers_of(self.env)
        try:
            refuse_running_statistics(self.env)
            self.spaces = describe(self.env, task.observation, task.trained_on)
            self._stateful = snapshots.stateful(layers)
            self._first_snapshot = self.snapshot()
        except (UsageError, EnvError) as error:
            self.close()
            raise UsageError(str(error)) if isinstance(error, BrokenContract) else error from None
        self._masks = MaskReader(self.env, self.spaces.action)
        self.has_time_limit = any(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers)

    def _make(self, task: Task, seed: int) -> Env:
        had_torch = "torch" in sys.modules
        self._process.seed(0)  # What a module draws as it is imported is the same for all.
        make = env_maker(task)
        self._process.seed(seed)
        env = make()
        if had_torch or not torch_has_drawn():
            return env
        # It imported torch itself, and drew from a generator that nobody could have seeded.
        with users_code("in close"):
            env.close()
        self._process.release()
        self._process = ProcessState()
        return self._make(task, seed)

    def check(self, seed: int) -> None:
        """Reset and step once, so that the usual mistakes become advice before a run begins."""
        try:
            self.reset(seed)
            self._check_images()
            if not self.step(self.gentle_action()).terminated:
                self._check_images()
            self.snapshot()
            self.rewind()
        except BrokenContract as error:
            raise UsageError(str(error)) from None
        except EnvError as error:
            for symptom, cause in _OLD_API_SYMPTOMS.items():
                if symptom in str(error):
                    raise UsageError(OLD_API.format(cause)) from None
            raise EnvError(f"In the check before the run: {error}") from error.__cause__

    def _check_images(self) -> None:
        """Networks that exist already go on seeing the images as they always have."""
        if self.task.trained_on is not None:
            return
        for part in self.spaces.observation.parts:
            if part.image is None:
                continue
            values = untracked(leaf(self._own_observation, "observation", part.path))
            if misfit := part.image.misfit(np.asarray(values)):
                raise UsageError(
                    f"The image {part.name} {misfit}, so the agent would not see it. Declare the "
                    "real range in its Box, or give observation.images=false."
                )

    def ignores_actions(self) -> bool:
        """Whether two episodes with opposite actions are the very same. Most differ at once."""
        return all(self._checksums(1, steps) == self._checksums(-1, steps) for steps in (2, 1000))

    def _checksums(self, sign: int, steps: int) -> list[int]:
        """Of an episode of at most so many steps, always from one start. Random actions are held
        for ten steps, since some tasks respond only to a steady push."""
        self.rewind()
        self.reset(0)
        random, space, sums = np.random.default_rng(0), self.spaces.action, []
        for step in range(steps):
            if step % 10 == 0:
                draws = sign * random.uniform(-1, 1, space.size).astype(np.float32)
            action = draws.copy()
            if space.choices:
                action[space.continuous :] = space.choose(draws[space.continuous :], self.mask)
            outcome = self.step(action)
            sums.append(checksum(outcome.observation, outcome.reward, outcome.terminated))
            if outcome.episode:
                break
        return sums

    def warm_up(self, seed: int) -> None:
        """The check's reset, for the other copies: some simulators' first differs from the rest."""
        self.reset(seed)
        self.rewind()

    def current_episode(self) -> Episode:
        return self._tally.episode

    def gentle_action(self) -> Array:
        return self.spaces.action.plain(0.01, self.mask)  # But not 0.

    @property
    def has_given_a_mask(self) -> bool:
        return self._masks.has_found_one

    @property
    def mask(self) -> Observation:
        return self._latest[self.spaces.observation.size :]

    def own_observation(self) -> Any:
        """The latest, whole and nested as the environment gave it."""
        return in_its_types(self.env.observation_space, self._own_observation)

    def reset(self, seed: int) -> Observation:
        self._process.seed(seed)
        with users_code("in reset"):
            inner = self.env.unwrapped
            inner.np_random = np.random.default_rng(seed)  # Some do not pass their seed on.
            for name in ("observation_space", "action_space"):  # Some take their start from one.
                if isinstance(space := getattr(inner, name, None), gym.Space):
                    space.seed(seed)
            result: Any = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise BrokenContract(OLD_API.format("reset does not return (observation, info)"))
        self._tally = Tally(self._logged)
        self._latest, self.info = self._observe(*result), result[1]
        return self._latest

    def begin(self, seed: int) -> tuple[bytes, Observation]:
        """A reset, with the snapshot from before it."""
        return self.snapshot(), self.reset(seed)

    def step(self, action: Array) -> Outcome:
        self._process.activate()
        try:
            result: Any = self.env.step(self.spaces.action.scale(action))
        except (Exception, SystemExit) as error:
            raise crash(error, "in step") from error
        if not isinstance(result, (tuple, list)) or len(result) != 5:
            raise BrokenContract(OLD_API.format("step does not return 5 values"))
        observation, reward, terminated, truncated, info = result
        reward = number(reward, "the reward")
        if not abs(reward) <= LARGEST_FLOAT32:
            raise EnvError(f"The environment's reward is {reward}, not a finite float32.")
        try:
            terminated, truncated, info = bool(terminated), bool(truncated), info or {}
            info.keys()
        except (ValueError, AttributeError, RuntimeError):
            raise BrokenContract(
                "The environment's step must end with one truth value for terminated, one for "
                f"truncated and a dict for info, but it gave {reprlib.repr(tuple(result[2:]))}."
            ) from None
        try:
            flat = self._observe(observation, info)
        except EnvError:
            if (
                not terminated
            ):  # No value is taken of a terminal observation, so it may be anything.
                raise
            flat = np.zeros(self.spaces.size)
        self._tally.add(reward, info)
        episode = self._tally.episode if terminated or truncated else None
        goal = self._goals.facts(self._latest, flat, reward, info) if self._goals else None
        self._latest, self.info = flat, info
        return Outcome(flat, reward, terminated, truncated, episode, goal)

    def track_goals(self, interface: GoalInterface) -> None:
        """From now on each outcome has its `goal`, and `judge` may be called."""
        if not interface.has_side_effects:
            self._goals = Goals(self.env, interface)
            return
        index = self.task.index + self.task.env.num + 1  # After the copies' and the evaluation's.
        self._spare = spare = Adapter(replace(self.task, index=index))
        spare.reset(0)
        self._goals = Goals(spare.env, interface, spare._process.activate)

    def judge(self, achieved: Observation, desired: Observation, infos: Infos) -> Any:
        assert self._goals is not None
        return self._goals.judge(achieved, desired, infos)

    def replay(self, recording: Recording) -> Observation | None:
        """Where the recording ends, or None if the environment did not get back there."""
        self.restore(recording.snapshot_before)
        observation = self._repeat(recording)
        if recording.snapshot_after and self.snapshot() != recording.snapshot_after:
            self.restore(recording.snapshot_after)  # Between episodes that is all its state.
            return observation if recording.ended else None
        return observation

    def _repeat(self, recording: Recording) -> Observation | None:
        """Gives up at the first outcome that differs, so a robot is not driven blind."""
        observation, ended = self.reset(recording.seed), False
        if not matches(recording.checksums[0], observation):
            return None
        for action, expected in zip(recording.actions, recording.checksums[1:], strict=True):
            if ended:
                return None
            observation, reward, terminated, _, episode, _ = self.step(action)
            ended = episode is not None
            if not matches(expected, observation, reward, terminated):
                return None
        return observation if ended == recording.ended else None

    def unsaved_state(self) -> str | None:
        """The name of a class whose state between episodes, if it has any, no snapshot holds."""
        return snapshots.unsaved(layers_of(self.env))

    def snapshot(self) -> bytes:
        self._process.activate()
        return snapshots.take(self._stateful)

    def restore(self, snapshot: bytes) -> None:
        self._process.activate()
        snapshots.restore(self._stateful, snapshot)

    def rewind(self) -> None:
        """Back to the state in which it was made."""
        self.restore(self._first_snapshot)

    def get_attr(self, name: str) -> Any:
        with users_code(f"when {name} was read"):
            return self.env.get_wrapper_attr(name)

    def set_attr(self, name: str, value: Any) -> None:
        self.get_attr(name)  # A misspelt name would else be set, to no effect.
        with users_code(f"when {name} was set"):
            self.env.set_wrapper_attr(name, value)
        if self._spare:
            self._spare.set_attr(name, value)

    def call(self, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self._process.activate()
        with users_code(f"in {method}"):
            return self.get_attr(method)(*arguments, **keywords)

    def render(self) -> Any:
        self._process.activate()
        with users_code("in render"):
            return self.env.render()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._spare:
            self._spare.close()
        self._process.activate()
        try:
            self.env.close()
        except Exception as error:  # The work is done and saved by now, so this fails nothing.
            warnings.warn(str(crash(error, "in close")), stacklevel=1)
        finally:
            self._process.release()

    def _observe(self, observation: Any, info: Mapping[str, Any]) -> Observation:
        spec = self.spaces.observation
        try:
            flat = spec.flatten(observation)
            if flat.ndim != 1:
                raise SpaceMismatch("the observation has one dimension more than its space")
        except SpaceMismatch as error:
            raise BrokenContract(
                f"The environment does not match its observation_space: {error}. "
                "Change one of them so that they agree."
            ) from None
        if (index := first_not_finite(flat)) is not None:
            raise EnvError(
                f"The environment's {spec.name_of(index)} is {flat[index]}, not a finite float32."
            )
        self._own_observation = observation
        if self.spaces.action.choices:
            return np.concatenate([flat, self._masks.read(observation, info)])
        return flat
