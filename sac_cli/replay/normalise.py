"""The transforms that convert a batch with the running statistics of the moment."""

from sac_cli.agent.layout import Layout
from sac_cli.agent.normalisation import standardise
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.reward_offset import CentredReturn
from sac_cli.replay.sampler import Sample, Transform
from sac_cli.replay.statistics import LargestReturn, ObservationMoments


def normalise_observations(
    buffer: ReplayBuffer, sample: Sample, moments: ObservationMoments, layout: Layout
) -> Transform:
    both = sample.batch.observation, sample.batch.next_observation
    vectors, origin = (
        [rows[:, : layout.critic_width] for rows in both],
        buffer.origin[: len(moments.mean)],
    )

    def transform() -> None:
        mean, scale = (
            layout.spread(moments.mean - origin, 0).astype("f4"),
            layout.spread(moments.scale, 1),
        )
        for rows in vectors:
            standardise(rows, mean, scale, out=rows)

    return transform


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
