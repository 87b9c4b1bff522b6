"""One environment as the agent sees it: flat finite observations in, actions in [-1, 1] out."""

import math
import reprlib
import warnings
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from sac_cli.config import EnvConfig
from sac_cli.envs.describe import describe
from sac_cli.envs.faults import OLD_API, crash, users_code
from sac_cli.envs.make import EnvFunction, make_env, time_limits
from sac_cli.envs.spaces import SpaceMismatch
from sac_cli.errors import EnvError, UsageError
from sac_cli.state import Array, all_finite

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

# How the old API fails inside Gymnasium's wrappers, before the adapter sees any result.
_OLD_API_SYMPTOMS = {
    "reset() got an unexpected keyword argument": "reset does not take seed and options",
    "values to unpack (expected 5, got 4)": "step returns 4 values",
}


class BrokenContract(EnvError):
    """The environment does not do what Gymnasium's API, or its own spaces, say."""


@dataclass
class Episode:
    total_reward: float = 0.0
    length: int = 0
    success: bool | None = None  # The last `is_success` in `info`, if there was one.
    info: dict[str, float] = field(default_factory=dict)  # The sums of `env.log_info`.


@dataclass(frozen=True)
class Recording:
    """Enough to bring a deterministic environment back to the middle of an episode."""

    seed: int
    actions: Array
    checksums: NDArray[np.uint32]  # Of the reset, and of each action's outcome.


def checksum(observation: Array, reward: float = 0.0) -> int:
    """With the reward, since that may be all that shows of a hidden goal."""
    return zlib.crc32(observation.data, hash(reward) & 0xFFFFFFFF)


class Adapter(gym.Env[Array, Array]):
    """Wraps each copy inside the vector environment, and the one that evaluates."""

    def __init__(self, config: EnvConfig, function: EnvFunction | None = None) -> None:
        self.env = make_env(config, function)
        try:
            self.spaces = describe(self.env)
        except UsageError:
            self.env.close()
            raise
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (self.spaces.observation.size,))
        self.action_space = gym.spaces.Box(-1.0, 1.0, (self.spaces.action.size,))
        self.has_time_limit = bool(time_limits(self.env))
        self.episode = Episode()
        self.recording: Recording | None = None
        self._logged = config.log_info

    def check(self, seed: int) -> None:
        """Reset and step once, so that the usual mistakes become advice before a run begins."""
        try:
            self.reset(seed=seed)
            self.step(np.full(self.spaces.action.size, 0.01, np.float32))  # Gentle, but not 0.
        except BrokenContract as error:
            raise UsageError(str(error)) from None
        except EnvError as error:
            for symptom, cause in _OLD_API_SYMPTOMS.items():
                if symptom in str(error):
                    raise UsageError(OLD_API.format(cause)) from None
            raise EnvError(f"In the check before the run: {error}") from error.__cause__

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Begin an episode. If `recording` has been set, first try to go back into that one."""
        recording, self.recording = self.recording, None
        if recording is not None and (observation := self._replay(recording)) is not None:
            return observation, {"replayed": True}
        with users_code("in reset"):
            result: Any = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise BrokenContract(OLD_API.format("reset does not return (observation, info)"))
        self.episode = Episode()
        return self._observe(result[0]), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """As Gymnasium's, but `info` is empty until the last step, when it holds the Episode."""
        try:
            result: Any = self.env.step(self.spaces.action.scale(action))
        except (Exception, SystemExit) as error:
            raise crash(error, "in step") from error
        if not isinstance(result, (tuple, list)) or len(result) != 5:
            raise BrokenContract(OLD_API.format("step does not return 5 values"))
        observation, reward, terminated, truncated, info = result
        reward = _number(reward, "the reward")
        if not abs(reward) <= _LARGEST_FLOAT32:
            raise EnvError(f"The environment's reward is {reward}, not a finite float32.")
        try:
            terminated, truncated, info = bool(terminated), bool(truncated), info or {}
            success = info.get("is_success")
        except (ValueError, AttributeError):
            raise BrokenContract(
                "The environment's step must end with one truth value for terminated, one for "
                f"truncated and a dict for info, but it gave {reprlib.repr(tuple(result[2:]))}."
            ) from None
        if terminated:  # Nothing is ever learned from this observation, so it may be anything.
            flat = np.zeros(self.spaces.observation.size, np.float32)
        else:
            flat = self._observe(observation)
        self._count(reward, success, info)
        ending = {"episode": self.episode} if terminated or truncated else {}
        return flat, reward, terminated, truncated, ending

    def render(self) -> Any:
        with users_code("in render"):
            return self.env.render()

    def close(self) -> None:
        try:
            self.env.close()
        except Exception as error:  # The work is done and saved by now, so this fails nothing.
            warnings.warn(str(crash(error, "in close")), stacklevel=1)

    def _replay(self, recording: Recording) -> Array | None:
        """Gives up at the first outcome that differs, so a robot is not driven blind."""
        observation, _ = self.reset(seed=recording.seed)
        if checksum(observation) != recording.checksums[0]:
            return None
        for action, expected in zip(recording.actions, recording.checksums[1:], strict=True):
            observation, reward, terminated, truncated, _ = self.step(action)
            if terminated or truncated or checksum(observation, reward) != expected:
                return None
        return observation

    def _observe(self, observation: Any) -> Array:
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
        if not all_finite(flat):
            index = int(np.isfinite(flat).argmin())
            raise EnvError(
                f"The environment's {spec.name_of(index)} is {flat[index]}, not a finite float32."
            )
        return flat

    def _count(self, reward: float, success: Any, info: Mapping[str, Any]) -> None:
        episode = self.episode
        episode.total_reward += reward
        episode.length += 1
        if success is not None:
            episode.success = bool(_number(success, "info['is_success']"))
        for name in self._logged:
            if name in info:
                value = _number(info[name], f"info[{name!r}], named in env.log_info,")
                episode.info[name] = episode.info.get(name, 0.0) + value


def _number(value: Any, name: str) -> float:
    if isinstance(value, float):
        return float(value)
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise BrokenContract(
            f"In the environment's step, {name} must be one number, but it is {value!r}."
        ) from None
    except OverflowError:
        return math.inf
