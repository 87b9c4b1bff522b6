"""Small tasks as a user might write them: in their own units, each with a simple good controller.

A plant's `control` maps its observation to an action, and is the reference that a policy is scored
against.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def unbounded(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float64)


class Plant(gym.Env[Any, Any]):
    """It times out by itself after `STEPS`, so nothing declares the length of its episodes."""

    STEPS: int
    has_ended = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.time, self.has_ended = 0, False
        self.start(self.np_random)
        return self.observe(), {}

    def step(self, action: Any) -> Any:
        self.time += 1
        reward = float(self.advance(action, self.np_random))
        return self.observe(), reward, self.has_ended, self.time >= self.STEPS, {}

    def start(self, random: np.random.Generator) -> None:
        raise NotImplementedError

    def advance(self, action: Any, random: np.random.Generator) -> float:
        """Takes one step, and returns its reward."""
        raise NotImplementedError

    def observe(self) -> Any:
        raise NotImplementedError


class Receiver(Plant):
    """A compressor holds an air receiver at a set pressure against a demand. In Pa, kg/s and W."""

    STEPS, observation_space, action_space = 150, unbounded(3), spaces.Box(0, 30_000, (1,))

    def start(self, random: np.random.Generator) -> None:
        self.pressure, self.wanted = random.uniform(6e5, 8e5, 2)
        self.demand = random.uniform(0.02, 0.06)

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.pressure += 2e5 * (3e-6 * action[0] - self.demand * self.pressure / 7e5)
        self.demand = min(max(self.demand + random.normal(0, 0.001), 0.02), 0.06)
        return -abs(self.pressure - self.wanted)

    def observe(self) -> Any:
        return np.array([self.pressure, self.wanted, self.demand])

    @staticmethod
    def control(seen: Any) -> Any:
        pressure, wanted, demand = seen
        return [demand * pressure / 7e5 / 3e-6 + 0.8 * (wanted - pressure)]


class Stage(Plant):
    """A positioning stage of 2 kg at 1 kHz, so one step does next to nothing. In m, m/s and N."""

    STEPS, observation_space, action_space = 600, unbounded(2), spaces.Box(-10, 10, (1,))

    def start(self, random: np.random.Generator) -> None:
        self.error, self.speed = random.uniform(-0.05, 0.05), 0.0

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.speed += 1e-3 * (action[0] - 2 * self.speed) / 2
        self.error += 1e-3 * self.speed
        return -abs(self.error)

    def observe(self) -> Any:
        return np.array([self.error, self.speed])

    @staticmethod
    def control(seen: Any) -> Any:
        return [-1500 * seen[0] - 90 * seen[1]]


class Room(Plant):
    """A heated room with a slow floor, minute by minute for a day. In °C and W."""

    STEPS, observation_space, action_space = 1440, unbounded(3), spaces.Box(0, 4000, (1,))

    def start(self, random: np.random.Generator) -> None:
        self.air = self.floor = random.uniform(15, 19)
        self.outside = random.uniform(-5, 10)

    def advance(self, action: Any, random: np.random.Generator) -> float:
        flow = 400 * (self.floor - self.air)
        self.floor += 60 * (action[0] - flow) / 2e6
        self.air += 60 * (flow - 80 * (self.air - self.outside)) / 5e5
        return -abs(self.air - 21) - 1e-5 * action[0]

    def observe(self) -> Any:
        return np.array([self.air, self.floor, self.outside])

    @staticmethod
    def control(seen: Any) -> Any:
        air, floor, outside = seen
        loss = 80 * (21 - outside)
        return [loss + 2000 * (21 - air) + 1000 * (21 + loss / 400 - floor)]


class Corridor(Plant):
    """The only reward is 40 full steps from the start, and each push costs a little."""

    STEPS, observation_space, action_space = 200, unbounded(1), spaces.Box(-1, 1, (1,))

    def start(self, random: np.random.Generator) -> None:
        self.place = random.uniform(0, 2)

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.place = max(self.place + action[0], 0)
        self.has_ended = self.place > 40
        return 10 * self.has_ended - 0.01 * action[0] ** 2

    def observe(self) -> Any:
        return np.array([self.place])

    @staticmethod
    def control(seen: Any) -> Any:
        return [0.5]


class Spindle(Plant):
    """Output grows with the feed. So does the heat, and a hot tool may break, at a great cost."""

    STEPS, observation_space, action_space = 100, unbounded(1), spaces.Box(0, 1, (1,))

    def start(self, random: np.random.Generator) -> None:
        self.heat = random.uniform(20, 60)

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.heat += 0.1 * (20 + 100 * action[0] - self.heat)
        self.has_ended = self.heat > 95 and random.random() < 0.005
        return action[0] - 2000 * self.has_ended

    def observe(self) -> Any:
        return np.array([self.heat])

    @staticmethod
    def control(seen: Any) -> Any:
        return [0.72 + 0.05 * (92 - seen[0])]


class Batch(Plant):
    """A batch is judged once, at its end, by how near its dose has come to the order. In g."""

    STEPS, observation_space, action_space = 50, unbounded(3), spaces.Box(0, 20, (1,))

    def start(self, random: np.random.Generator) -> None:
        self.dosed, self.order = 0.0, random.uniform(100, 900)

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.dosed += action[0] * random.uniform(0.9, 1.1)
        self.has_ended = self.time == self.STEPS
        return -abs(self.dosed - self.order) * self.has_ended

    def observe(self) -> Any:
        return np.array([self.dosed, self.order, self.time])

    @staticmethod
    def control(seen: Any) -> Any:
        dosed, order, time = seen
        return [(order - dosed) / (50 - time)]


class Gusts(Plant):
    """A drone holds its place in the plane, with gusts, a noisy sensor and a noisy reward."""

    STEPS, observation_space, action_space = 100, unbounded(4), spaces.Box(-5, 5, (2,))

    def start(self, random: np.random.Generator) -> None:
        self.place, self.speed = random.uniform(-3, 3, 2), np.zeros(2)

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.speed += 0.1 * (action + random.normal(0, 2, 2) - 0.5 * self.speed)
        self.place += 0.1 * self.speed
        return -np.linalg.norm(self.place) - 0.01 * action @ action + random.normal()

    def observe(self) -> Any:
        return np.hstack([self.place, self.speed]) + self.np_random.normal(0, 0.1, 4)

    @staticmethod
    def control(seen: Any) -> Any:
        return -5 * seen[:2] - 3 * seen[2:]


class Battery(Plant):
    """Buying at night to sell in the evening, by the quarter of an hour for two days. In kWh."""

    STEPS, observation_space, action_space = 192, unbounded(3), spaces.Box(-0.5, 0.5, (1,))

    def start(self, random: np.random.Generator) -> None:
        self.charge = 0.0

    def advance(self, action: Any, random: np.random.Generator) -> float:
        bought = min(max(action[0], -self.charge), 12 - self.charge)
        self.charge += bought
        price = 0.25 - 0.1 * self.observe()[1] + random.normal(0, 0.01)
        return -price * bought - 0.01 * abs(bought)

    def observe(self) -> Any:
        phase = 2 * np.pi * self.time / 96
        return np.array([self.charge, np.sin(phase), np.cos(phase)])

    @staticmethod
    def control(seen: Any) -> Any:
        return [0.5 * np.sign(seen[1]) * (abs(seen[1]) > 0.7)]


class Warehouse(Plant):
    """An order of 0 to 10 arrives in two days. Stock costs a little, and a lost sale a lot."""

    STEPS, observation_space, action_space = 60, unbounded(2), spaces.Discrete(11)

    def start(self, random: np.random.Generator) -> None:
        self.stock, self.coming = random.integers(10), 0

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.stock, self.coming = self.stock + self.coming, int(action)
        sold = min(random.poisson(3), self.stock)
        self.stock -= sold
        return 10 * sold - 6 * self.coming - 0.3 * self.stock

    def observe(self) -> Any:
        return np.array([self.stock, self.coming], float)

    @staticmethod
    def control(seen: Any) -> Any:
        return int(np.clip(9 - seen.sum(), 0, 5))


class Gearbox(Plant):
    """A gear and a throttle must hold a speed. Each gear pulls only near its own speed. In km/h."""

    STEPS, observation_space = 100, unbounded(2)
    action_space = spaces.Dict(gear=spaces.Discrete(4), throttle=spaces.Box(0, 1, (1,)))

    def start(self, random: np.random.Generator) -> None:
        self.speed, self.wanted = random.uniform(0, 40), random.uniform(30, 110)

    def advance(self, action: Any, random: np.random.Generator) -> float:
        pull = 8 * np.exp(-(((self.speed - 15 - 30 * action["gear"]) / 25) ** 2))
        self.speed += pull * action["throttle"][0] - 0.03 * self.speed
        return -abs(self.speed - self.wanted)

    def observe(self) -> Any:
        return np.array([self.speed, self.wanted])

    @staticmethod
    def control(seen: Any) -> Any:
        speed, wanted = seen
        throttle = 0.03 * speed / 7 + 0.12 * (wanted - speed)
        return {"gear": min(int(speed / 30), 3), "throttle": [throttle]}


class Beacon(Plant):
    """A camera looks down on a robot and its beacon, and the robot must drive there."""

    STEPS, action_space = 20, spaces.Box(-1, 1, (2,))
    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)

    def start(self, random: np.random.Generator) -> None:
        self.robot, self.beacon = random.uniform(1, 14, (2, 2))

    def advance(self, action: Any, random: np.random.Generator) -> float:
        self.robot = np.clip(self.robot + 1.5 * action, 1, 14)
        return -np.linalg.norm(self.robot - self.beacon)

    def observe(self) -> Any:
        picture = np.zeros((16, 16, 3), np.uint8)
        for channel, place in enumerate((self.robot, self.beacon)):
            row, column = np.rint(place).astype(int)
            picture[row - 1 : row + 2, column - 1 : column + 2, channel] = 255
        return picture

    @staticmethod
    def control(seen: Any) -> Any:
        robot, beacon = (np.argwhere(seen[..., channel]).mean(axis=0) for channel in (0, 1))
        return (beacon - robot) / 1.5
