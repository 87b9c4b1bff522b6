"""Goal environments, each with a habit that hindsight must get right."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Dock(gym.Env):
    """A point in the plane must come within `reach` of a goal. Each step before that costs 1."""

    ends_on_success = False

    def __init__(self, reach=0.05, steps=30, offset=0.0):
        self.reach, self.steps, self.offset = reach, steps, offset
        box = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict(dict.fromkeys(keys, box))
        self.action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1, 1, (2, 2)) + self.offset
        self.time = 0
        return self.observe(), {}

    def observe(self):
        place = self.place.copy()
        return {"observation": place, "achieved_goal": place, "desired_goal": self.goal.copy()}

    def step(self, action):
        self.place = self.place + 0.15 * action
        self.time += 1
        info = {"is_success": bool(self.near(self.place, self.goal)), "push": float(action[0])}
        reward = float(self.compute_reward(self.place, self.goal, info))
        ends = self.ends_on_success and info["is_success"]
        return self.observe(), reward, ends, self.time >= self.steps, info

    def near(self, achieved, desired):
        return np.linalg.norm(achieved - desired, axis=-1) < self.reach

    def compute_reward(self, achieved_goal, desired_goal, info):
        return self.near(achieved_goal, desired_goal) - 1.0


class Ending(Dock):
    """As panda-gym: it ends on success, and no method says so."""

    ends_on_success = True


class Declared(Ending):
    """As the mazes: `compute_terminated` takes a batch without complaint, and is then wrong."""

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return bool(np.linalg.norm(achieved_goal - desired_goal) < self.reach)


class Straying(Dock):
    """It ends when the goal is too far off, which another goal may not be."""

    def step(self, action):
        seen, reward, _, truncated, info = super().step(action)
        return seen, reward, self.compute_terminated(self.place, self.goal, info), truncated, info

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return np.linalg.norm(achieved_goal - desired_goal, axis=-1) > 1.2


class Crashing(Ending):
    """As highway-env's parking: a crash costs extra and ends the episode."""

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        crashed = bool(action[1] > 0.8)
        return observation, reward - 5 * crashed, terminated or crashed, truncated, info


class Fuel(Dock):
    """Needs `info`, one at a time."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 3 * info["push"] if self.near(achieved_goal, desired_goal) else -1.0


class BatchedFuel(Dock):
    """Needs `info`, and takes an array of them, as for Stable-Baselines3."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        push = info["push"] if isinstance(info, dict) else np.array([i["push"] for i in info])
        return np.where(self.near(achieved_goal, desired_goal), 3 * push, -1.0)


class Effort(Ending):
    """Reads `info` only for a goal that is missed, which at an episode's last step none was."""

    def step(self, action):
        return super().step(3 * action)  # Longer than the reach.

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 0.0 if self.near(achieved_goal, desired_goal) else -1 - info["push"] ** 2


class NoAxis(Dock):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return float(np.linalg.norm(achieved_goal - desired_goal) < self.reach) - 1


class Block(Dock):
    """As a block to be pushed: it lies still, but for a tremor, unless an action hits it."""

    def __init__(self, hit=0.96, **arguments):
        super().__init__(**arguments)
        self.hit = hit

    def step(self, action):
        return super().step(np.float32([3, 0]) if action[0] > self.hit else 1e-4 * action)


class OneFarGoal(Dock):
    """The goal never varies and is never reached, and only reaching it is rewarded."""

    def reset(self, **arguments):
        super().reset(**arguments)
        self.goal = np.array([50.0, 50.0])
        return self.observe(), {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 1000.0 * self.near(achieved_goal, desired_goal)


class Bits(gym.Env):
    """Goals that are whole numbers, one of them kept one-hot."""

    def __init__(self, discrete=False):
        space = spaces.MultiDiscrete([2, 2, 2]) if discrete else spaces.MultiBinary(3)
        self.observation_space = spaces.Dict({"achieved_goal": space, "desired_goal": space})
        self.action_space, self.space = spaces.Box(-1, 1, (3,)), space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.time = self.np_random.integers(2, size=3), 0
        return {"achieved_goal": 1 - self.goal, "desired_goal": self.goal}, {}

    def step(self, action):
        bits, self.time = (action > 0).astype(self.space.dtype), self.time + 1
        reward = self.compute_reward(bits, self.goal, {})
        return {"achieved_goal": bits, "desired_goal": self.goal}, reward, False, self.time > 4, {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -(achieved_goal ^ desired_goal).sum(axis=-1)


def scaled():
    return gym.wrappers.TransformReward(Dock(), lambda reward: 10 * reward)


def magnified():
    env = Dock()
    return gym.wrappers.TransformObservation(
        env, lambda seen: {k: 10 * v for k, v in seen.items()}, env.observation_space
    )


class Broken(Dock):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return -1.0 if achieved_goal is self.place else achieved_goal.missing


def head_for_the_goal(observation):
    return np.clip((observation["desired_goal"] - observation["achieved_goal"]) / 0.15, -1, 1)


class Roaming(Dock):
    """As the mazes' continuing tasks: asking about a goal that is reached draws the next one."""

    def compute_terminated(self, achieved_goal, desired_goal, info):
        if self.near(achieved_goal, desired_goal).any():
            self.goal = self.np_random.uniform(-1, 1, 2)
        return False


class Sideways(Dock):
    """Only the first entry counts. In a batch the second counts too, which few goals show."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        miss = achieved_goal - desired_goal
        if miss.ndim == 1:
            miss[1] = 0
        return self.near(miss, 0) - 1.0


class OwnGoal(Dock):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return self.near(achieved_goal, self.goal) - 1.0


class OwnPlace(Dock):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return -np.linalg.norm(self.place - desired_goal, axis=-1)


class Shaped(Dock):
    """Its steps cost the distance to the goal too, which `compute_reward` leaves out."""

    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward - np.linalg.norm(self.place - self.goal), *rest


class Centred(Dock):
    """A small cost of straying from the centre, which no goal changes."""

    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward - 0.01 * self.place @ self.place, *rest


class Tenfold(gym.RewardWrapper):
    def reward(self, reward):
        return 10 * reward

    def compute_reward(self, *arguments):
        return 10 * self.unwrapped.compute_reward(*arguments)


def repeated():
    return gym.wrappers.RepeatAction(Dock(), 3)


class Flaky(Dock):
    """While a file named `flaky` is there, it fails on a batch in training."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        if np.ndim(achieved_goal) == 2 and self.time == 20 and Path("flaky").exists():
            raise TimeoutError("no answer")
        return super().compute_reward(achieved_goal, desired_goal, info)

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass
