"""What a run carries from one step to the next, and where its random numbers come from."""

import zlib
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Observation = NDArray[np.float64]  # Flat, and still with all the digits that it came with.
Weights = dict[str, Array]

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

# Nested dictionaries whose leaves are NumPy arrays or JSON values.
State = dict[str, Any]


class Stateful(Protocol):
    """Anything that a resumed run must get back. A save is the sum of these states."""

    def state(self) -> State: ...

    def load_state(self, state: State) -> None: ...


def all_finite(array: Array) -> bool:
    return 0 not in np.isfinite(array).tobytes()  # On a short array, much quicker than `all`.


def first_not_finite(rows: Observation) -> int | None:
    """The column of an entry that is no finite float32."""
    if float(np.vdot(rows, rows)) < LARGEST_FLOAT32:  # One quick call, which a NaN fails too.
        return None
    return next((int(at[-1]) for at in np.argwhere(~(abs(rows) <= LARGEST_FLOAT32))), None)


def float32_below(values: NDArray[np.float64]) -> Array:
    """The largest float32 that is at most each value."""
    nearest = values.astype(np.float32)
    with np.errstate(over="ignore"):
        return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def float32_above(values: NDArray[np.float64]) -> Array:
    """The smallest float32 that is at least each value."""
    return -float32_below(-values)


def random_stream(seed: int, use: str) -> np.random.Generator:
    """Each use of randomness has its own stream, so that none disturbs another."""
    return np.random.default_rng(_sequence(seed, use))


def derived_seed(seed: int, use: str, *indices: int) -> int:
    """A seed for an environment. It has 31 bits, which simulators written in C accept."""
    return int(_sequence(seed, use, *indices).generate_state(1)[0]) >> 1


def _sequence(seed: int, use: str, *indices: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(zlib.crc32(use.encode()), *indices))
