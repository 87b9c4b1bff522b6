"""Random numbers drawn ahead. For a small array, the call costs more than the numbers."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sac_cli.state import State, random_stream

_NUMBERS_AT_A_TIME = 4096


class RandomBlocks:
    """An endless series of arrays from one stream: float32 normals, or float64 in [0, 1)."""

    def __init__(
        self, seed: int, use: str, kind: Literal["normal", "uniform"], shape: tuple[int, ...]
    ) -> None:
        self._random, self._kind = random_stream(seed, use), kind
        self._shape = (max(_NUMBERS_AT_A_TIME // math.prod(shape), 1), *shape)
        self._refill()

    def next(self) -> NDArray[Any]:
        if not self._ahead:
            self._refill()
        return self._ahead.pop()

    def state(self) -> State:
        return {"random": self._before_refill, "left": len(self._ahead)}

    def load_state(self, state: State) -> None:
        self._random.bit_generator.state = state["random"]
        self._refill()
        del self._ahead[state["left"] :]

    def _refill(self) -> None:
        self._before_refill = self._random.bit_generator.state
        self._ahead: list[NDArray[Any]]
        if self._kind == "normal":
            self._ahead = list(self._random.standard_normal(self._shape, np.float32))
        else:
            self._ahead = list(self._random.random(self._shape))
