"""The suite's tasks, with their budgets and references.

A third were set aside before any tuning. Run those only to report.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks.suite import others, plants
from benchmarks.suite.others import Env
from examples.oven.oven import Oven
from examples.oven.pid import PID

Controller = Callable[[Any], Any]


@dataclass(frozen=True)
class Task:
    name: str
    make: Callable[[], Env]
    steps: int
    # A published or tuned return, or a function from the environment to a new controller.
    reference: float | Callable[[Env], Controller]
    source: str  # Of the reference.
    episodes: int = 50
    is_held_out: bool = False
    is_slow: bool = False  # A run takes several minutes.


def plant(kind: Any, steps: int = 30_000, **more: Any) -> Task:
    return Task(kind.__name__, kind, steps, lambda _: kind.control, "Its controller", **more)


def gym_task(name: str, steps: int, reference: Any, source: str, limit: Any = None, **more: Any):
    make = partial(others.registered, name, limit)
    return Task(name.rpartition(":")[2], make, steps, reference, source, **more)


def tabular(name: str, steps: int, **more: Any) -> Task:
    return gym_task(name, steps, others.value_iteration, "Value iteration", **more)


def dm_control(name: str, reference: float, source: str, **more: Any) -> Task:
    return Task(name, partial(others.dm_control, name), 50_000, reference, source, 10, **more)


def oven() -> Env:
    from gymnasium.wrappers import TimeLimit

    return TimeLimit(Oven(), 60)


PRESET = "Our preset, in docs/results.md"
RECIPE = "sac_plus with networks for large bodies, in docs/results.md"
BEST = "The most that the task pays"
BODY = {"episodes": 10, "is_slow": True}
HELD_OUT = {"is_held_out": True}

TASKS = [
    # Real units, fine steps, long horizons, far and rare rewards, noise, mixed actions, pixels.
    plant(plants.Receiver),
    plant(plants.Stage, episodes=20),
    plant(plants.Room, episodes=10, **HELD_OUT),
    plant(plants.Corridor),
    plant(plants.Spindle, episodes=200),
    plant(plants.Batch),
    plant(plants.Gusts, **HELD_OUT),
    plant(plants.Battery, episodes=10),
    plant(plants.Warehouse, **HELD_OUT),
    plant(plants.Gearbox),
    plant(plants.Beacon, 10_000, is_slow=True, **HELD_OUT),
    Task("Oven", oven, 30_000, lambda _: PID(), "Its PID"),
    # Plants from other packages.
    Task("pc-gym cstr", others.reactor, 15_000, lambda _: others.ReactorPI(), "A PI", 1),
    Task("GEM PermExDc", others.motor, 30_000, lambda _: others.motor_control, "A P", 10, True),
    # Tabular.
    tabular("FrozenLake-v1", 30_000, episodes=500),
    tabular("FrozenLake8x8-v1", 60_000, episodes=300, **HELD_OUT),
    tabular("CliffWalking-v1", 30_000, limit=200, episodes=1),
    tabular("Taxi-v4", 60_000, **HELD_OUT),
    gym_task(
        "Blackjack-v1",
        30_000,
        lambda _: others.basic_strategy,
        "Basic strategy",
        None,
        episodes=10_000,
    ),
    Task("bsuite catch", others.bsuite_catch, 15_000, 1, BEST),
    # Classic control and Box2D.
    gym_task("Pendulum-v1", 15_000, -136.9, PRESET),
    gym_task("MountainCarContinuous-v0", 50_000, 94.2, PRESET, episodes=20),
    gym_task("CartPole-v1", 50_000, 500, PRESET, episodes=20),
    gym_task("Acrobot-v1", 100_000, -81.1, PRESET, **HELD_OUT),
    gym_task("MountainCar-v0", 120_000, -107.6, PRESET, **HELD_OUT),
    gym_task("LunarLanderContinuous-v3", 70_000, 257, PRESET),
    gym_task("LunarLander-v3", 200_000, 267, PRESET, is_slow=True),
    gym_task("BipedalWalker-v3", 200_000, 293, PRESET, **BODY),
    # MuJoCo and dm-control.
    gym_task("InvertedPendulum-v5", 25_000, 1000, PRESET, episodes=20, **HELD_OUT),
    gym_task("InvertedDoublePendulum-v5", 40_000, 9288, PRESET, episodes=30),
    gym_task("Reacher-v5", 120_000, -3.59, PRESET, episodes=100, is_slow=True),
    gym_task("Swimmer-v5", 120_000, 336, PRESET, **BODY),
    gym_task("HalfCheetah-v4", 100_000, 7655, RECIPE, **BODY),
    gym_task("Hopper-v4", 100_000, 3314, RECIPE, **BODY),
    gym_task("Walker2d-v4", 100_000, 4663, RECIPE, **BODY, **HELD_OUT),
    gym_task("Humanoid-v4", 100_000, 5198, RECIPE, **BODY),
    dm_control("cheetah-run", 584, RECIPE, is_slow=True),
    dm_control("walker-run", 538, RECIPE, is_slow=True, **HELD_OUT),
    # Goals, and a grid world's view.
    gym_task("gymnasium_robotics:FetchReach-v4", 5_000, 0, BEST, episodes=20),
    Task(
        "MiniGrid-Empty-5x5",
        partial(others.minigrid, "MiniGrid-Empty-5x5-v0"),
        10_000,
        0.955,
        BEST,
        1,
        True,
        True,
    ),
]
