"""The shape of the small network that turns a camera's images into features.

It is convolutions with ReLU, then a linear layer, layer normalisation and tanh, as in DrQ
(Kostrikov et al. 2020, arXiv:2004.13649), but each convolution halves the image.
"""

import math
from typing import NamedTuple

FEATURES = 64
_CHANNELS = 16, 32  # Of the first convolution, and of the others.
_SMALL_ENOUGH = 8  # The side at which the linear layer takes over.


class Convolution(NamedTuple):
    weight_shape: tuple[int, int, int, int]  # Outputs, inputs, height, width.
    stride: int
    takes: tuple[int, ...]  # The shape of its input.


def convolutions(shape: tuple[int, ...]) -> tuple[list[Convolution], int]:
    """For images of this shape, channels first. With the number of values that come out."""
    layers, (channels, *sides) = list[Convolution](), shape
    while not layers or max(sides) > _SMALL_ENOUGH:
        outputs = _CHANNELS[bool(layers)]
        stride = 2 if max(sides) > _SMALL_ENOUGH else 1
        # 3, or 4 where a last row or column would else be left out.
        height, width = (min(3 + (side - 3) % stride, side) for side in sides)
        layers.append(Convolution((outputs, channels, height, width), stride, (channels, *sides)))
        channels = outputs
        sides = [(side - k) // stride + 1 for side, k in zip(sides, (height, width), strict=True)]
    return layers, channels * math.prod(sides)
