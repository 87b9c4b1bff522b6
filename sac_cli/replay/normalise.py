"""The transforms that convert a batch with the running statistics of the moment."""

from sac_cli.agent.normalisation import standardise
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Sample
from sac_cli.replay.statistics import LargestReturn, ObservationMoments


class NormaliseObservations:
    def __init__(self, buffer: ReplayBuffer, moments: ObservationMoments) -> None:
        self._buffer, self._moments = buffer, moments

    def __call__(self, sample: Sample) -> None:
        mean = (self._moments.mean - self._buffer.origin).astype("float32")
        for observations in (sample.batch.observation, sample.batch.next_observation):
            standardise(observations, mean, self._moments.scale, out=observations)


class NormaliseRewards:
    def __init__(self, largest: LargestReturn) -> None:
        self._largest = largest

    def __call__(self, sample: Sample) -> None:
        sample.batch.reward[...] = self._largest.scaled(sample.batch.reward)
