"""From an environment's image to the small one that the agent sees: bytes, channels first."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.spaces.leaves import integers


@dataclass(frozen=True)
class Image:
    grid: tuple[int, ...]  # The environment's shape, as (before, height, width, after).
    sides: tuple[int, ...]  # The height and width that it is scaled down to.
    dtype: str
    black: float  # The values that become 0 and 255.
    white: float

    @staticmethod
    def grid_of(shape: tuple[int, ...]) -> tuple[int, int, int, int]:
        """Of the last three axes, the channels are the first or the last: the one beside a square,
        and else the shorter. Any axes before those are channels too."""
        if len(shape) == 2:
            return 1, shape[0], shape[1], 1
        *leading, first, middle, last = shape
        is_square_first, is_square_last = first == middle != last, first != middle == last
        if is_square_first or (last <= min(first, middle) and not is_square_last):
            return math.prod(leading), first, middle, last
        return math.prod(leading) * first, middle, last, 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid[0] * self.grid[3], *self.sides

    def bins(self, axis: int) -> NDArray[np.intp]:
        """Where each small row (0) or column (1) begins, and where the last one ends."""
        return np.arange(self.sides[axis] + 1) * self.grid[1 + axis] // self.sides[axis]

    def divisor(self) -> NDArray[np.float32]:
        """Turns the sum over a bin into its mean, from 0 to 255."""
        pixels = np.outer(np.diff(self.bins(0)), np.diff(self.bins(1)))
        return np.array(pixels * (self.white - self.black) / 255, np.float32)

    def shrink(self, images: NDArray[Any]) -> NDArray[np.float32]:
        """A row of whole numbers for each image. Each is the mean of the pixels that it covers."""
        sums = images.reshape(-1, *self.grid)
        if self.black:
            sums = sums - np.float32(self.black)
        if self.sides[0] < self.grid[1]:  # Whole rows at a time are several times quicker.
            bins = zip(self.bins(0), self.bins(0)[1:], strict=False)
            sums = np.stack([sums[:, :, a:b].sum(2, np.float32) for a, b in bins], axis=2)
        sums = np.add.reduceat(sums, self.bins(1)[:-1], axis=3, dtype=np.float32)
        means: NDArray[np.float32] = (np.moveaxis(sums, 4, 2) / self.divisor()).round()
        return means.clip(0, 255).reshape(len(means), -1)

    def misfit(self, values: NDArray[Any]) -> str | None:
        """How one image's values belie the range that was declared for them, if they do."""
        least, most, width = float(values.min()), float(values.max()), self.white - self.black
        is_outside = least < self.black - width / 10 or most > self.white + width / 10
        is_all_black = least < most <= self.black + width / 255 and bool(np.any(values % 1))
        if not (is_outside or is_all_black):
            return None
        return f"holds {least:g} to {most:g}, but is declared as {self.black:g} to {self.white:g}"

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Image":
        grid, sides = integers(data["grid"], least=1), integers(data["sides"], least=1)
        black, white = float(data["black"]), float(data["white"])
        fits = (len(grid), len(sides)) == (4, 2) and sides[0] <= grid[1] and sides[1] <= grid[2]
        if not (fits and -math.inf < black < white < math.inf):
            raise ValueError("an image is described inconsistently")
        return Image(grid, sides, np.dtype(data["dtype"]).name, black, white)
