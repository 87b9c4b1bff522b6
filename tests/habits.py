"""Environments with the habits of real ones. Each is `Cart` with one thing changed."""

import ctypes
import json
import os
import random
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Cart(gym.Env):
    """Park at 0 within twenty steps. Doing nothing scores about -10, and the best about -1."""

    def __init__(self, **ignored):
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
        self.action_space = spaces.Box(-1, 1, (1,))
        self.total = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.clock = self.draw(), 0
        return self.sense(), {}

    def step(self, action):
        self.position = min(max(self.position + float(action[0]) / 5 + self.jolt(), -1), 1)
        self.clock, self.total = self.clock + 1, self.total + 1
        return self.sense(), self.pay(), False, self.clock == 20, self.report()

    def draw(self):
        return self.np_random.uniform(-1, 1)

    def jolt(self):
        return 0

    def sense(self):
        return np.array([self.position])

    def pay(self):
        return -abs(self.position)

    def report(self):
        return {}


def wrapped(wrapper, inside=False, frozen=False):
    env = getattr(gym.wrappers, wrapper)(Cart())
    env.update_running_mean = not frozen
    if inside:
        outer = Cart()
        outer.parts = SimpleNamespace(plants=[env])
        return outer
    return gym.wrappers.RecordEpisodeStatistics(gym.wrappers.TimeLimit(env, 50))


class Global(Cart):
    """Draws its start and its noise from a generator of the whole process."""

    def __init__(self, source="numpy"):
        super().__init__()
        if source == "torch":
            import torch
        self.uniform = {
            "numpy": lambda: np.tanh(np.random.randn()),
            "random": lambda: random.uniform(-1, 1),
            "torch": lambda: torch.rand(()).item() * 2 - 1,
            "space": lambda: float(self.action_space.sample()[0]),
        }[source]
        self.offset = 0 if source == "space" else self.uniform() / 10

    def draw(self):
        return self.uniform()

    def jolt(self):
        return self.uniform() / 20

    def pay(self):
        return -abs(self.position - self.offset)


class OneWorld(Cart):
    world = {}  # noqa: RUF012
    position = property(lambda s: s.world["at"], lambda s, value: s.world.update(at=value))


class OneServer(Cart):
    """The simulator is outside the process."""

    position = property(
        lambda _: float(Path("server").read_text()),
        lambda _, value: Path("server").write_text(repr(float(value))),
    )


WIND = np.random.default_rng(0)


class OneWind(Cart):
    def jolt(self):
        return WIND.normal(0, 0.02)


class OneGoal(Cart):
    """What its instances share shows only late in an episode."""

    goal = 0

    def draw(self):
        OneGoal.goal = self.np_random.uniform(-1, 1)
        return super().draw()

    def pay(self):
        return -abs(self.position - self.goal * (self.clock > 10))


class Unseeded(Cart):
    def reset(self, *, seed=None, options=None):
        return super().reset()


class Glitch(Cart):
    """Once it gives another reward or reading: at a step, or when it first is `beyond` a place."""

    def __init__(self, reward=None, reading=None, at=2100, beyond=None):
        super().__init__()
        self.reward, self.reading, self.at, self.beyond = reward, reading, at, beyond

    def pay(self):
        if self.beyond and self.position > self.beyond and self.total > 200:
            self.beyond, self.at = None, self.total
        return self.reward if self.reward and self.total == self.at else super().pay()

    def sense(self):
        return (
            np.array([self.reading]) if self.reading and self.total == self.at else super().sense()
        )


class Units(Cart):
    def __init__(self, offset=0, money=1):
        super().__init__()
        self.offset, self.money = offset, money

    def sense(self):
        return super().sense() + self.offset

    def pay(self):
        return self.money * super().pay()


class Echo(Cart):
    def __init__(self, **given):
        super().__init__()
        Path("given.json").write_text(json.dumps(given))


class Wandering(Cart):
    def __init__(self):
        super().__init__()
        os.chdir("assets")

    def draw(self):
        assert Path.cwd().name == "assets"
        return super().draw()


class Judged(Cart):
    def __init__(self, key="success", value=None):
        super().__init__()
        self.key, self.value = key, {"nan": np.nan, "parts": {"task": True}}.get(value, value)

    def report(self):
        return {self.key: self.clock == 5 if self.value == "midway" else self.value}


def judged_unknown():
    return Judged("is_success", "nan")


class Neural(Cart):
    def __init__(self, gradients=False):
        import torch

        super().__init__()
        self.torch, self.gradients, self.layer = torch, gradients, torch.nn.Linear(400, 400)

    def track(self, value):
        tensor = value + 0 * self.layer(self.torch.ones(400, 400)).sum()
        return tensor if self.gradients else tensor.detach().numpy()

    def sense(self):
        return self.track(self.torch.tensor(super().sense()))

    def pay(self):
        return self.track(self.torch.tensor(super().pay(), dtype=self.torch.float64))


class Forgetful(Cart):
    """A curriculum: the reward depends on the episodes before this one."""

    level = 0

    def draw(self):
        self.level += 1
        return super().draw()

    def pay(self):
        return super().pay() * (1 + self.level / 10)


class Curriculum(Forgetful):
    def state_dict(self):
        return {"level": self.level, 3: (np.arange(self.level % 3), np.float32(self.total))}

    def load_state_dict(self, state):
        assert isinstance(state[3], tuple) and isinstance(state[3][1], np.float32)
        self.level, self.total = state["level"], int(state[3][1])


class NoisyCurriculum(Curriculum):
    def jolt(self):
        return np.random.default_rng().normal(0, 0.01)

    def report(self):
        return {"level": self.level}


class NotData(Curriculum):
    def state_dict(self):
        return {"file": Path()}


class Hanging(Cart):
    """Starts a simulator, and at its 150th step waits for it for ever."""

    def __init__(self, how="sleep", at=150):
        super().__init__()
        self.at = at
        self.how, self.simulator = how, subprocess.Popen(["sleep", "600"], start_new_session=True)

    def jolt(self):
        if self.total == self.at and not Path("mended").exists():
            Path("hanging").touch()
            while self.how == "sleep":
                time.sleep(600)
            libc, lock = ctypes.CDLL(None), ctypes.create_string_buffer(64)
            while True:  # Compiled code that no signal interrupts.
                libc.pthread_mutex_lock(lock)
        return 0

    def close(self):
        self.simulator.kill()
        self.simulator.wait()


class Login(Cart):
    def __init__(self, key, model=None):
        super().__init__()
        assert key == "user:" + os.environ["TOKEN"] and (model is None or Path(model).is_file())
        self.key = key
        print("Logged in as", key)

    def jolt(self):
        if self.total == 300 and Path("refuse").exists():
            raise PermissionError(f"{self.key} has expired")
        return 0
