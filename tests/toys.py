"""Small real environments, sound and faulty, that the tests name as `toys.py:Class`."""

import multiprocessing
import os
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Slider(gym.Env):
    """Push a point to the origin. Leaving [-2, 2] terminates, and the 25th step times out."""

    def __init__(self, gain=0.3, wait=0.0, note=""):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = spaces.Box(-1, 1, (1,))
        self.gain, self.wait, self.total = gain, wait, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.steps = self.np_random.uniform(-1.5, 1.5), 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        if self.wait:
            time.sleep(self.wait)
        self.x += self.gain * float(action[0]) + self.np_random.normal(0, 0.05)
        self.steps += 1
        self.total += 1
        info = {"is_success": np.float32(abs(self.x) < 0.5), "ones": 1}
        return self.observe(), 1 - abs(self.x), abs(self.x) > 2, self.steps >= 25, info

    def observe(self):
        return np.float32([self.x, self.steps / 25])


class Reusing(Slider):
    def observe(self):
        self.array = getattr(self, "array", np.zeros(2, np.float32))
        self.array[:] = super().observe()
        return self.array


class NanAtTermination(Slider):
    def observe(self):
        return super().observe() * (np.nan if abs(self.x) > 2 else 1)


class Loose(Slider):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        return observation.astype(float), np.array([reward]), np.bool_(terminated), truncated, info


class Unrepeatable(Slider):
    def observe(self):
        return super().observe() + np.random.default_rng().normal(0, 0.01, 2)


class HiddenGoal(Slider):
    def reset(self, **arguments):
        self.goal = np.random.default_rng().random()
        return super().reset(**arguments)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.goal, *rest


class Faulty(Slider):
    """Fails at its `at`-th step, unless a file named `mended` is in the working directory."""

    def __init__(self, fault="raise", at=251):
        super().__init__()
        self.fault, self.at = fault, at

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.total == self.at and not Path("mended").exists():
            rest[0] = False
            if self.fault == "raise":
                raise ZeroDivisionError("the gearbox jammed")
            if self.fault == "quit":
                raise SystemExit(0)
            if self.fault == "exit":
                os._exit(3)
            observation[1] = np.nan if self.fault == "observation" else observation[1]
            reward = np.inf if self.fault == "reward" else reward
        return observation, reward, *rest


class OnlyOne(Slider):
    def __init__(self):
        Path("instance").touch(exist_ok=False)
        super().__init__()


class Meeting(Slider):
    def step(self, action):
        if multiprocessing.parent_process():  # Not the check's instance.
            Path(f"at-{self.total}-{os.getpid()}").touch()
            deadline = time.monotonic() + 60
            while len(list(Path().glob(f"at-{self.total}-*"))) < 4:
                assert time.monotonic() < deadline, "the others never came"
                time.sleep(0.01)
        return super().step(action)


class Endless(Slider):
    def step(self, action):
        return np.zeros(2), 1.0, False, False, {}


class Chatty(Slider):
    def reset(self, **arguments):
        os.write(1, b"hello from the simulator")
        return super().reset(**arguments)


class Constant(Slider):
    """A reward of 1 a step. Each fifth step ends an episode, in the way that is asked for."""

    def __init__(self, terminated, truncated):
        super().__init__()
        self.ending = terminated, truncated

    def step(self, action):
        self.steps += 1
        return self.observe(), 1.0, *(self.ending if self.steps == 5 else (False, False)), {}

    def observe(self):
        return np.float32([self.steps == 4, 0])


class Counting(Constant):
    def observe(self):
        return np.float32([self.steps / 4, 0])


def with_spaces(kind):
    env = Slider()
    largest = np.finfo(np.float32).max
    name, space = {
        "one_of": ("action_space", spaces.OneOf([spaces.Discrete(3)])),
        "integers": ("action_space", spaces.Box(0, np.inf, (1,), np.int64)),
        "choices": ("action_space", spaces.Discrete(10**12)),
        "infinite": ("action_space", spaces.Box(-np.inf, np.inf, (1,))),
        "largest": ("action_space", spaces.Box(-largest, largest, (1,))),
        "bytes": ("observation_space", spaces.Box(0, 9, (2,), np.uint8)),
        "sequence": ("observation_space", spaces.Sequence(spaces.Discrete(2))),
        "shape": ("observation_space", spaces.Box(-1, 1, (3,))),
        "key": ("observation_space", spaces.Dict(angle=spaces.Box(-1, 1, (2,)))),
    }[kind]
    setattr(env, name, space)
    return env


class OldStep(Slider):
    def step(self, action):
        return self.observe(), 0.0, False, {}


class ArrayFlag(Slider):
    def step(self, action):
        return self.observe(), 0.0, self.observe() > 2, False, {}


class WithChild(Slider):
    def __init__(self):
        super().__init__()
        self.child = subprocess.Popen(["sleep", "60"])

    def close(self):
        self.child.terminate()
        Path(f"ended-{self.child.pid}").write_text(str(self.child.wait()))


class OldReset(Slider):
    def reset(self):
        return np.zeros(2)


class BareReset(Slider):
    def reset(self, **arguments):
        return super().reset(**arguments)[0]


class Ported(Slider):
    """Leaves a file for each `port`, and fails if it is in use."""

    def __init__(self, port=0, device="", bonus=0.0):
        super().__init__()
        self.port, self.bonus, self.level = Path(f"port-{port}"), bonus, 0
        self.port.touch(exist_ok=False)
        Path(f"seen-{port!r}-{device}-{bonus}").touch()

    def step(self, action):
        observation, reward, *ends, info = super().step(action)
        info |= {"costs": {"time": self.steps}, "a.b": 2, "level": self.level}
        return observation, reward + self.bonus, *ends, info

    def harder(self, by):
        self.level += by
        return self.level

    def state_dict(self):
        return self.level

    def load_state_dict(self, level):
        self.level = level

    def close(self):
        self.port.unlink()


class Bonus(gym.RewardWrapper):
    def __init__(self, env, amount):
        super().__init__(env)
        self.amount = float(amount)

    def reward(self, reward):
        return reward + self.amount


class Priced(Slider):
    """Reports its `price` as a cost at each step, and never ends early."""

    def __init__(self, price=1):
        super().__init__(gain=0)
        self.price = price

    def step(self, action):
        observation, _, _, truncated, _ = super().step(action)
        return observation, 0.0, False, truncated, {"cost": self.price}


def idle(observation):
    return [0.0]
