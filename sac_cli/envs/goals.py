"""Gymnasium-Robotics' goal interface: what a step would have earned with another goal.

Goals are flat here, one to a row, and get the shape and type of their space only for the user's
`compute_reward(achieved_goal, desired_goal, info)` and `compute_terminated`.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.faults import BrokenContract, crash
from sac_cli.envs.spaces.leaves import untracked
from sac_cli.errors import EnvError, UsageError
from sac_cli.state import Observation

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"

Infos = NDArray[np.object_]  # A dict for each row, as Stable-Baselines3 passes them.
Function = Callable[[Any, Any, Any], Any]


class NoGoals(UsageError):
    """The environment's goals cannot be relabelled."""


class GoalFacts(NamedTuple):
    """The part that the goal had in one real step."""

    reward: float  # By `compute_reward`. The step's own may hold more, such as a crash penalty.
    reward_if_reached: float
    terminated: bool  # By `compute_terminated`.
    info: dict[str, Any]  # The entries that those two read.


def in_one_batch(function: Function, achieved: Any, desired: Any, infos: Infos) -> Any:
    answer = np.asarray(function(achieved, desired, infos), float).ravel()
    return answer.repeat(len(infos)) if answer.size == 1 else answer.reshape(len(infos))


def one_by_one(function: Function, achieved: Any, desired: Any, infos: Infos) -> Any:
    return np.array([*map(function, achieved, desired, infos)], float).reshape(len(infos))


def in_batches_of_one(function: Function, achieved: Any, desired: Any, infos: Infos) -> Any:
    return one_by_one(function, achieved[:, None], desired[:, None], infos[:, None])


class Calling(NamedTuple):
    """How one of the user's functions is called, for a single step and for many."""

    single: Callable[..., Any]
    many: Callable[..., Any]


@dataclass(frozen=True)
class GoalInterface:
    """What was found out about an environment. It is the same for every instance."""

    achieved: slice  # Of the flat observation.
    desired: slice
    callings: dict[str, Calling]
    info_keys: frozenset[object] = frozenset()  # Those that were read in the trial.
    # Whether calling the functions changes the instance. They are then called on a spare one.
    has_side_effects: bool = False

    @property
    def unbatched(self) -> list[str]:
        return [name for name, how in self.callings.items() if how.many is not in_one_batch]


def has_goals(env: Any) -> bool:
    space = env.observation_space
    named = isinstance(space, gym.spaces.Dict) and {ACHIEVED, DESIRED} <= space.spaces.keys()
    return named and env.has_wrapper_attr("compute_reward")


class Goals:
    """The goal interface of one instance."""

    def __init__(
        self, env: Any, interface: GoalInterface, before_calls: Callable[[], None] = lambda: None
    ) -> None:
        self.interface, self._space = interface, env.observation_space[ACHIEVED]
        self._before_calls = before_calls
        self._functions = {name: env.get_wrapper_attr(name) for name in interface.callings}
        self._is_box = isinstance(self._space, gym.spaces.Box | gym.spaces.MultiBinary)

    def judge(
        self, achieved: Observation, desired: Observation, infos: Infos
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Each row's reward, and whether `compute_terminated` ends its episode."""
        return self._ask("many", achieved, desired, infos)

    def facts(
        self, before: Observation, after: Observation, reward: float, info: Mapping[str, Any]
    ) -> GoalFacts:
        """Where a step has changed the goal, the one counts that explains its reward better."""
        achieved, desired = after[self.interface.achieved], self.interface.desired
        moved = [] if (before[desired] == after[desired]).all() else [before[desired]]
        goals, watched = np.array([achieved, after[desired], *moved]), WatchedInfo(info)
        infos = np.full(len(goals), watched, object)
        rewards, ends = self._ask("single", goals[:1].repeat(len(goals), 0), goals, infos)
        real = 1 + int(abs(rewards[1:] - reward).argmin())
        needed = watched.read | self.interface.info_keys  # Another goal may take another branch.
        read = {key: info[key] for key in info if key in needed}
        return GoalFacts(rewards[real], rewards[0], bool(ends[real]), as_data(read) if read else {})

    def typed(self, goals: Observation) -> NDArray[Any]:
        if not self._is_box:
            return np.array([gym.spaces.unflatten(self._space, goal) for goal in goals])
        return goals.astype(self._space.dtype).reshape(-1, *self._space.shape)

    def _ask(
        self, amount: str, achieved: Observation, desired: Observation, infos: Infos
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        self._before_calls()
        answers = {"compute_terminated": np.zeros(len(infos))}
        for name, calling in self.interface.callings.items():
            given = self.typed(achieved), self.typed(desired), infos
            try:
                answers[name] = getattr(calling, amount)(self._functions[name], *given)
            except Exception as error:
                raise crash(error, f"in {name}") from error
        if not np.isfinite(answers["compute_reward"].sum()):
            raise EnvError("The environment's compute_reward gave a number that is not finite.")
        return answers["compute_reward"], answers["compute_terminated"] > 0


class WatchedInfo(dict[str, Any]):
    """An `info` that notes which of its entries are read, since only those are worth storing."""

    def __init__(self, info: Mapping[str, Any]) -> None:
        super().__init__(info)
        self.read: set[object] = set()

    def __getitem__(self, key: str) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self.read.add(key)
        return super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        yield from self.keys()

    def keys(self) -> Any:
        self.read.update(super().keys())
        return super().keys()

    def values(self) -> Any:
        return [self[key] for key in self]

    def items(self) -> Any:
        return [(key, self[key]) for key in self]


def as_json(infos: Any) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value := untracked(value), np.ndarray):
            return {"__array__": value.tolist()}
        if isinstance(value, np.generic):
            return value.item()
        raise BrokenContract(
            f"compute_reward reads a {type(value).__name__} from info, which cannot be stored with "
            "the step. Let it read numbers, text and arrays, or train with her=false."
        )

    return json.dumps(infos, default=plain)


def from_json(text: str | bytes) -> Any:
    return json.loads(
        text, object_hook=lambda d: np.array(d["__array__"]) if "__array__" in d else d
    )


def as_data(info: Mapping[str, Any]) -> dict[str, Any]:
    """As it will come back from a save."""
    return dict(from_json(as_json(info)))
