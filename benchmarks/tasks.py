"""Tasks that hide something from the policy, show it only pixels, seldom pay, or only take time."""

import time
from typing import Any

import gymnasium as gym
import numpy as np


def pendulum_without_velocity() -> gym.Env[Any, Any]:
    space = gym.spaces.Box(-1, 1, (2,))
    return gym.wrappers.TransformObservation(gym.make("Pendulum-v1"), lambda seen: seen[:2], space)


class DelayedPendulum(gym.Wrapper[Any, Any, Any, Any]):
    """An action takes effect two steps later."""

    def __init__(self) -> None:
        super().__init__(gym.make("Pendulum-v1"))

    def reset(self, **arguments: Any) -> Any:
        self._waiting = [np.zeros(1, np.float32)] * 2
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        self._waiting.append(action)
        return self.env.step(self._waiting.pop(0))


class CartpolePixels(gym.Env[Any, Any]):
    """dm-control's cartpole-swingup through its first camera, eight simulator steps to an action.

    Shadows, reflections and multisampling are off, since they take most of a frame's time.
    """

    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, side: int = 64) -> None:
        from dm_control import mujoco, suite

        self.observation_space = gym.spaces.Box(0, 255, (side, side, 3), np.uint8)
        self._task = suite.load("cartpole", "swingup")
        model = self._task.physics.model
        model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
        model.mat_reflectance[:] = 0
        self._camera = mujoco.Camera(self._task.physics, side, side, camera_id=0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._task.task.random.seed(seed)
        self._task.reset()
        return self._camera.render(), {}

    def step(self, action: Any) -> Any:
        steps = [self._task.step(action) for _ in range(8)]
        return self._camera.render(), sum(s.reward for s in steps), False, steps[-1].last(), {}


class Gates(gym.Env[Any, Any]):
    """A puck on ice must pass a narrow gate in each of three walls, and is paid only at the end.

    It sees its place, its velocity, and the gates' heights above it. A wall stops it dead.
    """

    observation_space, action_space = gym.spaces.Box(-9, 9, (7,)), gym.spaces.Box(-1, 1, (2,))
    WALLS, HALF_WIDTH, STEPS = np.array([1, 2, 3]), 0.08, 80

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._gates, self._steps = self.np_random.uniform(-0.5, 0.5, 3), 0
        self._place, self._velocity = np.zeros((2, 2))
        return self._observe(), {}

    def step(self, action: Any) -> Any:
        self._steps += 1
        self._velocity = 0.7 * self._velocity + 0.03 * action
        x, y = place = np.clip(self._place + self._velocity, [0, -1], [4, 1])
        crossed = (x > self.WALLS) != (self._place[0] > self.WALLS)
        if (crossed & (abs(y - self._gates) > self.HALF_WIDTH)).any():
            self._velocity = np.zeros(2)
        else:
            self._place = place
        through = bool(self._place[0] > self.WALLS[-1])
        is_late = self._steps == self.STEPS
        return self._observe(), float(through), through, is_late, {"is_success": through}

    def _observe(self) -> Any:
        return np.float32([*self._place, *self._velocity, *(self._gates - self._place[1])])


class Sized(gym.Env[Any, Any]):
    """Noise of any size, for timing. `observations` is a number, or the shape of an image."""

    def __init__(
        self, observations: Any = 17, actions: int = 6, choices: int = 0, wait: float = 0
    ) -> None:
        self.observation_space = (
            gym.spaces.Box(-1, 1, (observations,))
            if isinstance(observations, int)
            else gym.spaces.Box(0, 255, tuple(observations), np.uint8)
        )
        box = gym.spaces.Box(-1, 1, (actions,))
        self.action_space = gym.spaces.Discrete(choices) if choices else box
        self.observation_space.seed(0)
        self._seen, self._wait = [self.observation_space.sample() for _ in range(201)], wait

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._steps = 0
        return self._seen[0], {}

    def step(self, action: Any) -> Any:
        if self._wait:
            time.sleep(self._wait)
        self._steps += 1
        return self._seen[self._steps], self._steps % 7 / 7, False, self._steps == 200, {}


def rest(observation: Any) -> Any:
    """A controller for `Sized`."""
    return np.zeros(6)
