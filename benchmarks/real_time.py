"""Our share of a step on a machine that runs at 100 Hz: from its answer to our next action.

python benchmarks/real_time.py [STEPS]
"""

import sys
import tempfile
import time
from typing import Any

import gymnasium as gym
import numpy as np

from sac_cli import train

PERIOD = 0.01


class Machine(gym.Wrapper[Any, Any, Any, Any]):
    """Pendulum, which answers only at the ticks of a clock."""

    def __init__(self, waits: list[float]) -> None:
        super().__init__(gym.make("Pendulum-v1"))
        self._waits, self._answered = waits, 0.0

    def reset(self, **arguments: Any) -> Any:
        result = super().reset(**arguments)
        self._answered = time.perf_counter()
        return result

    def step(self, action: Any) -> Any:
        self._waits.append(time.perf_counter() - self._answered)
        result = super().step(action)
        time.sleep(PERIOD - time.perf_counter() % PERIOD)
        self._answered = time.perf_counter()
        return result


def main(steps: int) -> None:
    waits: list[float] = []
    with tempfile.TemporaryDirectory() as out:
        train(
            lambda: Machine(waits),
            algo="sac_plus",
            update_timing="episode",
            total_steps=steps,
            warmup_steps=400,
            eval={"every": 2000, "episodes": 1},
            save={"every": 1000},
            out=f"{out}/run",
        )
    print(f"{len(waits):,} steps, evaluations included")
    for percent in (50, 99, 99.9, 100):
        print(f"{percent:5}%: {1000 * np.percentile(waits, percent):.3f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
