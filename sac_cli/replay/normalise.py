"""The transforms that convert a batch with the running statistics of the moment."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent.layout import Layout
from sac_cli.agent.normalisation import OBSERVATION_LIMIT
from sac_cli.jit.plan import Plan
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.reward_offset import CentredReturn
from sac_cli.replay.sampler import Rows, Sample, Transform
from sac_cli.replay.statistics import LargestReturn, ObservationMoments
from sac_cli.state import Array, Observation


def standardiser(
    moments: ObservationMoments,
    layout: Layout,
    origin: Observation,
    *pairs: tuple[NDArray[Any], Array],
) -> Transform:
    """For each pair, from rows that are kept relative to `origin` into float32 ones."""
    entries, plan = layout.spread(np.arange(len(moments.mean)), -1), Plan()
    mean, scale = np.zeros(len(entries), pairs[0][0].dtype), np.ones(len(entries), np.float32)
    plan.bind(_spread, entries, moments.mean, origin, moments.scale, mean, scale)
    for rows, into in pairs:
        plan.bind(_standardise, rows, mean, scale, into)
    return plan.compile()


def _spread(
    entries: Rows,
    means: Observation,
    origin: Observation,
    scales: Array,
    mean: NDArray[Any],
    scale: Array,
) -> None:
    for column, entry in enumerate(entries):
        if entry >= 0:  # Else it is a past action.
            mean[column], scale[column] = means[entry] - origin[entry], scales[entry]


def _standardise(rows: NDArray[Any], mean: NDArray[Any], scale: Array, into: Array) -> None:
    limit = np.float32(OBSERVATION_LIMIT)
    for i in range(len(rows)):
        source, target = rows[i], into[i]
        for j in range(len(mean)):
            value = np.float32(source[j] - mean[j]) * scale[j]
            target[j] = limit if value > limit else -limit if value < -limit else value


def normalise_observations(
    buffer: ReplayBuffer, sample: Sample, moments: ObservationMoments, layout: Layout
) -> Transform:
    both = sample.batch.observation, sample.batch.next_observation
    return standardiser(moments, layout, buffer.origin, *zip(both, both, strict=True))


def centre_rewards(
    buffer: ReplayBuffer, sample: Sample, returns: CentredReturn, gamma: float
) -> Transform:
    def transform() -> None:
        if returns.offset:
            steps = (sample.last - sample.first) % buffer.size // buffer.copies + 1
            total = steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)
            sample.batch.reward[...] -= returns.offset * total

    return transform


def normalise_rewards(sample: Sample, largest: LargestReturn | CentredReturn) -> Transform:
    def transform() -> None:
        sample.batch.reward[...] = largest.scaled(sample.batch.reward)

    return transform
