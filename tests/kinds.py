"""Environments with every kind of action and observation, and encoders for them."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Doors(gym.Env):
    """One of five doors pays, and its number is shown. Two others are locked, and raise."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(5, start=-2)

    def __init__(self, by="info"):
        self.by = by
        if by == "method":
            self.action_masks = lambda: list(self.mask == 1)
        if by == "observation":
            self.observation_space = spaces.Dict(
                door=spaces.Discrete(5), action_mask=spaces.MultiBinary(5)
            )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.deal()

    def deal(self):
        self.paying, *locked = self.np_random.permutation(5)[:3]
        self.mask = np.int8(~np.isin(np.arange(5), locked))
        if self.by == "observation":
            return {"door": self.paying, "action_mask": self.mask}, {}
        return self.paying, {"action_mask": self.mask} if self.by == "info" else {}

    def step(self, action):
        assert type(action) is np.int64 and self.mask[action + 2]
        reward, self.steps = float(action + 2 == self.paying), self.steps + 1
        observation, info = self.deal()
        return observation, reward, False, self.steps == 10, info


def knows_the_door(door):
    return door - 2


class Switches(gym.Env):
    """Each switch that matches its lamp pays."""

    def __init__(self, n=20):
        self.observation_space, self.action_space = spaces.MultiBinary(n), spaces.MultiBinary(n)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lamps = self.observation_space.sample()
        return self.lamps, {}

    def step(self, action):
        return self.lamps, float((action == self.lamps).mean()), True, False, {}


class Echo(gym.Env):
    """Pays for repeating the cue of two steps ago, which `truth` holds."""

    action_space = spaces.Box(-1, 1, (1,))
    observation_space = spaces.Dict(cue=action_space, truth=action_space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cues = [self.np_random.uniform(-1, 1, 1)] * 3
        return self.observe(), {}

    def observe(self):
        return {"cue": self.cues[-1], "truth": self.cues[-3]}

    def step(self, action):
        reward = 1 - abs(action - self.cues[-3]).item()
        self.cues.append(self.np_random.uniform(-1, 1, 1))
        return self.observe(), reward, False, len(self.cues) == 13, {}


def deployed_echo():
    space = spaces.Dict(cue=Echo.action_space)
    return gym.wrappers.TransformObservation(Echo(), lambda seen: {"cue": seen["cue"]}, space)


class Spot(gym.Env):
    """Pays for pointing at a bright square in a camera's picture."""

    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, shape=(40, 48, 3)):
        self.observation_space = spaces.Box(0, 255, tuple(shape), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1)
        self.picture = np.zeros(self.observation_space.shape, np.uint8)
        self.picture[10:30, round(20 + 16 * self.x) :][:, :8] = 255
        return self.picture, {}

    def step(self, action):
        return self.picture, 1 - abs(action[0] - self.x), True, False, {}


class Codes(gym.Env):
    """Pays for naming the code in one cell of a grid world."""

    observation_space, action_space = spaces.Box(0, 255, (7, 7, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.grid = np.ones((7, 7, 3), np.uint8)
        self.grid[3, 3, 0] = self.np_random.integers(1, 3)
        return self.grid, {}

    def step(self, action):
        return self.grid, float(action + 1 == self.grid[3, 3, 0]), True, False, {}


def unchanged(env):
    return type("Unchanged", (gym.Wrapper,), {})(env)


def points(picture):
    return (picture[20, :, 0].argmax() - 20) / 16


def leaves_of(space, value=None, path=()):
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [(path, space, value)]
    keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
    return [x for k in keys for x in leaves_of(space[k], value and value[k], (*path, k))]


class Drawn(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = deepcopy([observation_space, action_space])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        for _, space, value in leaves_of(self.action_space, action):
            assert space.contains(value) and (value.dtype, value.shape) == (
                space.dtype,
                space.shape,
            )
        self.steps += 1
        reward, ends = spaces.flatten(self.action_space, action)[0], self.np_random.random() < 0.1
        return self.observation_space.sample(), reward, ends, self.steps == 7, {}


ENCODER = """
from pathlib import Path

import torch
from gymnasium import spaces
from torch import nn

Path("imported").touch()

class Net(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.space, self.gain = space, nn.Parameter(torch.tensor(1.0))
        self.layers = nn.Sequential(nn.LazyLinear(7), nn.BatchNorm1d(7), nn.Dropout(0.1), nn.Tanh())

    def forward(self, seen):
        return self.gain * self.layers(torch.cat(self.leaves(self.space, seen), dim=1))

    def leaves(self, space, seen):
        if isinstance(space, spaces.Box):
            assert seen.shape[1:] == space.shape
            if seen.ndim == 4:  # Exporting this needs the image's size.
                seen = nn.functional.adaptive_avg_pool2d(seen, space.shape[1:])
            return [seen.flatten(1)]
        keys = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return [leaf for key in keys for leaf in self.leaves(space[key], seen[key])]

class Wrong(Net):
    def forward(self, seen):
        return super().forward(seen)[0]
"""
