"""Where each thing lies in a row of what the agent observes.

    vectors × history | the actions between | the critics' own vectors | images × history | mask

The oldest step comes first. Without a history, a row is simply the flat observation.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.observations import Part


class Camera(NamedTuple):
    part: Part
    columns: slice
    shape: tuple[int, ...]  # Channels, height and width. Each step's channels follow the last's.
    channels: range  # One step's, among those of all cameras.


@dataclass(frozen=True)
class Layout:
    spaces: Spaces
    history: int = 1

    @cached_property
    def vectors(self) -> int:
        """How many entries of one observation the policy sees, apart from images."""
        return self.spaces.deployed().observation.vector_size

    @cached_property
    def actions(self) -> slice:
        start = self.history * self.vectors
        return slice(start, start + (self.history - 1) * self.spaces.action.size)

    @property
    def policy_width(self) -> int:
        """The first columns, which a network can take as they are."""
        return int(self.actions.stop)

    @cached_property
    def critic_width(self) -> int:
        return self.policy_width + self.spaces.observation.vector_size - self.vectors

    @cached_property
    def cameras(self) -> list[Camera]:
        cameras, start, first = [], self.critic_width, 0
        for part in self.spaces.observation.parts:
            if part.image:
                (count, *sides), stop = part.image.shape, start + self.history * part.size
                shape, channels = (self.history * count, *sides), range(first, first + count)
                cameras.append(Camera(part, slice(start, stop), shape, channels))
                start, first = stop, first + count
        return cameras

    @cached_property
    def channels(self) -> list[int]:
        """Where each channel of each image starts in a flat observation."""
        sizes = [math.prod(camera.shape[1:]) for camera in self.cameras for _ in camera.channels]
        return list(accumulate(sizes, initial=self.spaces.observation.vector_size))[:-1]

    @cached_property
    def mask(self) -> slice:
        start = self.cameras[-1].columns.stop if self.cameras else self.critic_width
        return slice(start, start + self.spaces.action.choices)

    @property
    def size(self) -> int:
        return int(self.mask.stop)

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """Each column's place among whole flat observations, oldest first, and then the actions."""
        seen, size = self.spaces.observation, self.spaces.size
        steps = np.arange(self.history * size).reshape(self.history, size)
        ends = seen.vector_size + np.cumsum([0, *(camera.part.size for camera in self.cameras)])
        stretches = (
            steps[:, : self.vectors],
            steps.size + np.arange(self.actions.stop - self.actions.start),
            steps[-1, self.vectors : seen.vector_size],
            *np.split(steps, ends, axis=1)[1:-1],
            steps[-1, seen.size :],
        )
        return np.concatenate([stretch.ravel() for stretch in stretches])

    def column(self, entry: int, age: int) -> int | None:
        """Of an entry of the observation so many steps ago, if a row has that."""
        found = np.flatnonzero(self.sources == (self.history - 1 - age) * self.spaces.size + entry)
        return int(found[0]) if len(found) else None

    def action_column(self, age: int) -> int:
        return self.policy_width - age * self.spaces.action.size

    def spread(self, values: NDArray[Any], for_actions: float) -> NDArray[Any]:
        """From a value for each entry of the vectors to one for each of the critics' columns."""
        if self.history == 1:
            return values
        actions = np.full(self.actions.stop - self.actions.start, for_actions, values.dtype)
        steps = [values[: self.vectors]] * self.history
        return np.concatenate([*steps, actions, values[self.vectors :]])
