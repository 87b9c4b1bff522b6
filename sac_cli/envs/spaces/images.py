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
    white: int  # 1 or 255.

    @staticmethod
    def of(shape: tuple[int, ...], dtype: str, white: int, side: int) -> "Image":
        """The colours come last if that axis is the shortest. Any leading axes are channels too."""
        if len(shape) == 2 or shape[-1] > min(shape[-3:]):
            shape += (1,)
        *before, height, width, after = shape
        sides = min(height, side), min(width, side)
        return Image((math.prod(before), height, width, after), sides, dtype, white)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid[0] * self.grid[3], *self.sides

    def bins(self, axis: int) -> NDArray[np.intp]:
        """Where each small row (0) or column (1) begins, and where the last one ends."""
        return np.arange(self.sides[axis] + 1) * self.grid[1 + axis] // self.sides[axis]

    def divisor(self) -> NDArray[np.float32]:
        """Turns the sum over a bin into its mean, from 0 to 255."""
        pixels = np.outer(np.diff(self.bins(0)), np.diff(self.bins(1)))
        return np.array(pixels * self.white / 255, np.float32)

    def shrink(self, images: NDArray[Any]) -> NDArray[np.float32]:
        """A row of whole numbers for each image. Each is the mean of the pixels that it covers."""
        sums = images.reshape(-1, *self.grid)
        if self.sides[0] < self.grid[1]:  # Whole rows at a time are several times quicker.
            bins = zip(self.bins(0), self.bins(0)[1:], strict=False)
            sums = np.stack([sums[:, :, a:b].sum(2, np.float32) for a, b in bins], axis=2)
        sums = np.add.reduceat(sums, self.bins(1)[:-1], axis=3, dtype=np.float32)
        means: NDArray[np.float32] = (np.moveaxis(sums, 4, 2) / self.divisor()).round()
        return means.clip(0, 255).reshape(len(means), -1)

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Image":
        grid, sides = integers(data["grid"], least=1), integers(data["sides"], least=1)
        if (len(grid), len(sides)) != (4, 2) or sides[0] > grid[1] or sides[1] > grid[2]:
            raise ValueError("an image is described inconsistently")
        return Image(grid, sides, np.dtype(data["dtype"]).name, {1: 1, 255: 255}[data["white"]])
