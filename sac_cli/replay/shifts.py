"""The transform that moves each image by a few pixels, as DrQ does (arXiv:2004.13649).

The steps of one history move together. The edge is repeated into the gap.
"""

import numpy as np

from sac_cli.agent.layout import Camera
from sac_cli.jit.plan import bound
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.sampler import Sample, Transform
from sac_cli.state import Array, Observation

# The largest shift is this part of a side. A smaller image, such as a grid of cells, stays put.
_PARTS = 16


def shift_images(sample: Sample, camera: Camera, draws: RandomBlocks, gains: Array) -> Transform:
    """`draws` are of shape (2, batch, 2): down and right, for each observation and the next.

    On the way each channel is multiplied by its gain.
    """
    drawn, image = np.zeros((2, len(sample.first), 2)), np.zeros(camera.shape[1:], np.float32)
    batches = sample.batch.observation, sample.batch.next_observation
    place = (
        camera.columns.start,
        camera.columns.stop,
        gains[camera.channels.start : camera.channels.stop],
    )
    calls = [bound(_shift, *each, *place, image) for each in zip(batches, drawn, strict=True)]

    def transform() -> None:
        drawn[...] = draws.next()
        for call in calls:
            call()

    return transform


def _shift(
    batch: Array, drawn: Observation, start: int, stop: int, gains: Array, image: Array
) -> None:
    height, width = image.shape
    for i in range(len(batch)):
        down = int(drawn[i, 0] * (2 * (height // _PARTS) + 1)) - height // _PARTS
        right = int(drawn[i, 1] * (2 * (width // _PARTS) + 1)) - width // _PARTS
        for channel in range(start, stop, image.size):
            gain = gains[(channel - start) // image.size % len(gains)]
            for y in range(height):
                line, kept = batch[i, channel + y * width :], image[y]
                for x in range(width):
                    kept[x] = gain * line[x]
            for y in range(height):
                line, kept = (
                    batch[i, channel + y * width :],
                    image[min(max(y - down, 0), height - 1)],
                )
                target, source = line[max(right, 0) :], kept[max(-right, 0) :]
                for x in range(width - abs(right)):
                    target[x] = source[x]
                for x in range(right):
                    line[x] = kept[0]
                for x in range(width + right, width):
                    line[x] = kept[width - 1]
