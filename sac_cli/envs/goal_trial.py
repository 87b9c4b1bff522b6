"""Trying an environment's goal functions before a run, to learn how they may be called and whether
relabelling with them would keep the task what it is."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.adapter import Adapter
from sac_cli.envs.digests import instance_digest
from sac_cli.envs.goals import (
    ACHIEVED,
    DESIRED,
    Calling,
    GoalInterface,
    Goals,
    Infos,
    NoGoals,
    WatchedInfo,
    has_goals,
    in_batches_of_one,
    in_one_batch,
    one_by_one,
)
from sac_cli.envs.layers import intercepting_steps, layers_of
from sac_cli.envs.spaces.observations import ObservationSpec
from sac_cli.state import Observation

_EPISODES = 3  # Each is a reset and one step.
_BATCH_SIZES = (2, 3, 7, 64, 100, 100, 100, 100)  # Small ones can be mistaken for a goal's axis.
_REWARD, _TERMINATED = "compute_reward", "compute_terminated"

_Arguments = tuple[NDArray[Any], NDArray[Any], Infos]


@dataclass
class Findings:
    interface: GoalInterface
    objections: list[str]  # Why relabelling would be wrong.
    doubts: list[str]  # Why it may be, which only the user can know.


class _Step(NamedTuple):
    achieved: Observation
    desired: Observation
    reward: float
    info: WatchedInfo


def try_goals(env: Adapter) -> Findings:
    """Raises NoGoals if the functions cannot be called at all. It leaves `env` to be reset.

    The trial's seeds are fixed, so that all seeds of a study get the same findings.
    """
    if not has_goals(env.env):
        raise NoGoals(
            "Hindsight needs a Dict observation with achieved_goal and desired_goal, and a method "
            "compute_reward(achieved_goal, desired_goal, info)."
        )
    try:
        return _Trial(env).run()
    finally:
        env.rewind()


class _Trial:
    def __init__(self, env: Adapter) -> None:
        self._env, self._random = env, np.random.default_rng(0)
        self._achieved, self._desired = _places(env.env, env.spaces.observation)
        self._space: Any = cast(gym.spaces.Dict, env.env.observation_space)[ACHIEVED]
        self._typed = Goals(env.env, GoalInterface(self._achieved, self._desired, {})).typed
        self._objections: list[str] = []
        # Each part of the reward that may depend on the goal: its size, and what to say of it.
        self._suspects: list[tuple[float, str]] = []

    def run(self) -> Findings:
        steps = [self._take_a_step(seed) for seed in range(_EPISODES)]
        grid, before = self._grid(steps), instance_digest(self._env.env)
        callings = {_REWARD: self._calling(_REWARD, steps)}
        if self._env.env.has_wrapper_attr(_TERMINATED):
            with suppress(NotImplementedError):  # As `GoalEnv` leaves it.
                callings[_TERMINATED] = self._calling(_TERMINATED, steps)
        rewards = partial(self._answers, _REWARD, callings[_REWARD].single)
        on_the_grid = rewards(grid)
        has_side_effects = instance_digest(self._env.env) != before

        table = on_the_grid.reshape(math.isqrt(len(on_the_grid)), -1)  # Achieved by desired.
        self._check_that_it_reads_both_goals(table)
        self._check_the_rest_of_the_reward(steps, rewards)
        self._take_a_step(_EPISODES)
        if not _are_alike(rewards(grid), on_the_grid):
            self._objections.append(
                "compute_reward gives other answers for the same arguments in another episode, so "
                "it reads the instance's state, such as its own goal. Let it use its arguments."
            )
        read = frozenset(key for step in steps for key in step.info.read)
        interface = GoalInterface(self._achieved, self._desired, callings, read, has_side_effects)
        # What reaching a real goal is worth. A far smaller part cannot mislead by much.
        worth = np.ptp(table[:4, :4])
        doubts = [words for size, words in self._suspects if size > worth / 10]
        return Findings(interface, self._objections, doubts)

    def _take_a_step(self, seed: int) -> _Step:
        """Meanwhile it watches the wrappers."""
        env = self._env
        desired = env.reset(seed)[self._desired]
        layers = layers_of(env.env)
        owner = next((at for at, layer in enumerate(layers) if hasattr(layer, _REWARD)), 0)
        results: list[list[Any]] = [[] for _ in layers]

        def noting(into: list[Any], step: Callable[[Any], Any], action: Any) -> Any:
            result = step(action)
            into.append(deepcopy(result[:2]))
            return result

        with ExitStack() as watched:
            for layer, into in zip(layers, results, strict=False):
                watched.enter_context(intercepting_steps(layer, partial(noting, into)))
            outcome = env.step(env.gentle_action())
        for place, (outer, inner) in enumerate(pairwise(results)):
            name = type(layers[place]).__name__
            if len(inner) > len(outer) or name == "RepeatAction":
                self._objections.append(
                    f"With env.action_repeat or a wrapper such as {name}, a reward is a sum over "
                    "several steps, which compute_reward cannot redo."
                )
            elif place < owner and inner:  # It lies outside `compute_reward`.
                self._check_wrapper(layers[place], outer, inner)
        achieved = outcome.observation[self._achieved]
        return _Step(achieved, desired, outcome.reward, WatchedInfo(env.info))

    def _check_wrapper(self, wrapper: Any, outer: list[Any], inner: list[Any]) -> None:
        """Each list has the observation and the reward of each step on that side of it."""
        name, unknown = type(wrapper).__name__, "and compute_reward does not know"
        if isinstance(wrapper, gym.RewardWrapper):
            self._objections.append(
                f"{name} changes the rewards, {unknown}. Give the wrapper a compute_reward that "
                "does the same."
            )
        elif not _have_the_same_goals(outer[-1][0], inner[-1][0]):
            self._objections.append(
                f"{name} changes the goals, {unknown}. Give the wrapper a compute_reward for the "
                "changed ones."
            )
        else:
            change = float(np.max(abs(outer[-1][1] - inner[-1][1])))
            self._suspects.append((change, f"{name} changes the rewards, {unknown}."))

    def _calling(self, name: str, steps: list[_Step]) -> Calling:
        """A function that was written for one goal often takes a batch too, and is then wrong."""
        grid, function = self._grid(steps), self._env.env.get_wrapper_attr(name)
        errors = []
        for single in (one_by_one, in_batches_of_one):
            try:
                single(function, *_copied(grid))
                break
            except Exception as error:
                errors.append(error)
        else:
            if isinstance(errors[0], NotImplementedError) and name == _TERMINATED:
                raise errors[0]
            raise _uncallable(name, errors[0])
        for batch in (grid, *self._batches(steps)):
            try:
                at_once = in_one_batch(function, *_copied(batch))
            except Exception:  # It was written for one goal.
                return Calling(single, single)
            if not _are_alike(at_once, self._answers(name, single, batch)):
                return Calling(single, single)
        return Calling(single, in_one_batch)

    def _answers(self, name: str, way: Callable[..., Any], arguments: _Arguments) -> Any:
        try:
            with np.errstate(all="ignore"):  # Made-up goals may be out of its domain.
                return way(self._env.env.get_wrapper_attr(name), *_copied(arguments))
        except Exception as error:
            raise _uncallable(name, error) from None

    def _grid(self, steps: list[_Step]) -> _Arguments:
        """Every pair of some goals, real and made up, row by row."""
        goals = [steps[0].achieved, steps[0].desired, steps[-1].achieved, steps[-1].desired]
        goals += [
            self._moved(goals[0], steps, size, np.ones(len(goals[0]))) for size in (0.01, -4, 64)
        ]
        typed = self._typed(np.array(goals))
        infos = np.full(len(goals) ** 2, steps[0].info, object)
        return typed.repeat(len(typed), axis=0), np.concatenate([typed] * len(typed)), infos

    def _batches(self, steps: list[_Step]) -> Iterator[_Arguments]:
        """Pairs at every distance, half of which differ in one entry only. A sparse reward then
        has both of its answers for every reason that it can have them."""
        random, width = self._random, len(steps[0].achieved)
        for size in _BATCH_SIZES:
            achieved, desired, infos = [], [], np.empty(size, object)
            for row in range(size):
                step = steps[random.integers(len(steps))]
                direction = random.standard_normal(width)
                if random.random() < 0.5:
                    direction *= np.arange(width) == random.integers(width)
                desired.append(step.desired if random.random() < 0.5 else step.achieved)
                achieved.append(
                    self._moved(desired[-1], steps, 2 ** random.uniform(-10, 2), direction)
                )
                infos[row] = step.info
            yield self._typed(np.array(achieved)), self._typed(np.array(desired)), infos

    def _moved(
        self, goal: Observation, steps: list[_Step], size: float, direction: Observation
    ) -> Observation:
        """`size` is in units of the distance to a real goal. A goal of whole numbers is drawn."""
        if self._space.dtype.kind != "f":
            space = deepcopy(self._space)
            space.seed(int(self._random.integers(2**31)))
            return np.array(gym.spaces.flatten(space, space.sample()), float)
        unit = max(abs(step.desired - step.achieved).max() for step in steps) or 1
        low, high = self._space.low.ravel(), self._space.high.ravel()
        moved: Observation = goal + size * unit * direction
        return moved.clip(np.minimum(low, goal), np.maximum(high, goal))

    def _check_that_it_reads_both_goals(self, table: NDArray[Any]) -> None:
        same_for_any = {ACHIEVED: table[:1], DESIRED: table[:, :1]}
        if ignored := [name for name, same in same_for_any.items() if _are_alike(table, same)]:
            self._objections.append(
                f"compute_reward gives the same answer whatever its {' and '.join(ignored)} is. "
                "Let it use its arguments, and not the instance's own state."
            )

    def _check_the_rest_of_the_reward(
        self, steps: list[_Step], rewards: Callable[[_Arguments], Any]
    ) -> None:
        """Relabelling keeps what a reward has beyond `compute_reward`. The steps all had the same
        action, so a cost of time or effort is the same in each."""
        achieved, desired, real, infos = zip(*steps, strict=True)
        pairs = self._typed(np.array(achieved)), self._typed(np.array(desired))
        rest = real - rewards((*pairs, np.array(infos, object)))
        words = "The rewards of its steps are not those of compute_reward."
        self._suspects.append((float(np.ptp(rest)), words))


def _places(env: Any, spec: ObservationSpec) -> tuple[slice, slice]:
    """Of the achieved and the desired goal in the flat observation."""
    found, start = {}, 0
    for part in spec.parts:
        if part.kind in ("box", "discrete"):
            found[part.path] = slice(start, start + part.size)
        start += part.size
    for key in (ACHIEVED, DESIRED):
        if (key,) not in found:
            raise NoGoals(
                f"Hindsight needs {key} to be one Box that is no image, or one discrete space."
            )
    achieved, desired = found[ACHIEVED,], found[DESIRED,]
    shapes = {env.observation_space[key].shape for key in (ACHIEVED, DESIRED)}
    if len(shapes) > 1 or achieved.stop - achieved.start != desired.stop - desired.start:
        raise NoGoals(f"Hindsight needs {ACHIEVED} and {DESIRED} to have the same shape.")
    return achieved, desired


def _uncallable(name: str, error: Exception) -> NoGoals:
    return NoGoals(
        f"Hindsight needs {name}(achieved_goal, desired_goal, info) to give one number for a "
        f"goal, but it ended in {type(error).__name__}: {error}."
    )


def _copied(arguments: _Arguments) -> _Arguments:
    """The user's function may change its goals in place."""
    achieved, desired, infos = arguments
    return achieved.copy(), desired.copy(), infos


def _are_alike(first: Any, second: Any) -> bool:
    return bool(np.allclose(first, second, rtol=1e-5, atol=1e-7, equal_nan=True))


def _have_the_same_goals(outer: Any, inner: Any) -> bool:
    try:
        return all(_are_alike(outer[key], inner[key]) for key in (ACHIEVED, DESIRED))
    except (LookupError, TypeError, ValueError):  # The wrapper makes them, or changes their shape.
        return False
