"""Buffers built by hand."""

import numpy as np
from gymnasium import spaces

from sac_cli.agent.layout import Layout
from sac_cli.envs.adapter import Outcome
from sac_cli.learners.contract import Batch
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.observations import Observations
from sac_cli.replay.one_step import one_step
from sac_cli.replay.sampler import Sample
from tests.helpers import spaces_of

GAMMA = 0.5
MIXED = spaces.Tuple([spaces.Box(0, 1, (1,)), spaces.Box(0, 255, (1,), np.uint8)])
LAYOUT = Layout(spaces_of(MIXED, 1))


def buffer_for(copies, size, **options):
    return ReplayBuffer(spaces_of(MIXED, 1), size - size % copies, copies, **options)


class Story:
    """Random episodes with unique observations, and a plain list of each copy's transitions."""

    def __init__(self, copies, seed, ending=0.2):
        self.rng, self.ending = np.random.default_rng(seed), ending
        self.observations = self._observe(copies)
        self.steps = [[] for _ in range(copies)]

    def _observe(self, copies):
        return np.column_stack(
            [self.rng.random(copies, np.float32), self.rng.integers(256, size=copies)]
        )

    def tell(self, *buffers, turns=1):
        for _ in range(turns):
            now, copies = self.observations, len(self.steps)
            reached, actions = self._observe(copies), self.rng.random((copies, 1), np.float32)
            terminated, truncated = self.rng.random((2, copies)) < self.ending
            rewards = self.rng.integers(-8, 9, copies).astype(float)
            outcomes = list(map(Outcome, reached, rewards, terminated, truncated, [None] * copies))
            for buffer in buffers:
                buffer.add(now, actions, outcomes)
            for steps, *step in zip(self.steps, now, actions, outcomes, strict=True):
                steps.append(step)
            ended = (terminated | truncated)[:, None]
            self.observations = np.where(ended, self._observe(copies), reached)

    def abandon(self, copy, *buffers):
        for buffer in buffers:
            buffer.truncate(copy)
        if self.steps[copy]:
            self.steps[copy][-1][2] = self.steps[copy][-1][2]._replace(truncated=True)
        self.observations[copy] = self._observe(1)[0]

    def expected(self, buffer, n=1):
        """The newest transitions, each looking up to n steps ahead within its episode."""
        found = []
        for transition in range(buffer.oldest, buffer.count):
            turn, copy = divmod(transition, len(self.steps))
            (observation, action, _), reward = self.steps[copy][turn], 0
            for k, (_, _, outcome) in enumerate(self.steps[copy][turn : turn + n]):
                reward += GAMMA**k * outcome.reward
                if outcome.terminated or outcome.truncated:
                    break
            after = () if outcome.terminated else (GAMMA ** (k + 1), *outcome.observation)
            found.append((*observation, *action, reward, *after))
        return found


def sample_of(size):
    return Sample.into(Batch.zeros(size, 2, 1))


def contents(buffer, between=lambda _: []):
    """Every transition, oldest first, through the transforms."""
    sample = sample_of(buffer.count - buffer.oldest)
    sample.first[:] = np.arange(buffer.oldest, buffer.count) % buffer.size
    for transform in (
        one_step(buffer, sample, GAMMA),
        *between(sample),
        Observations(buffer, sample, LAYOUT),
    ):
        transform()
    return [
        (*observation, *action, reward, *((discount, *following) if discount else ()))
        for observation, action, reward, discount, following in zip(*sample.batch, strict=True)
    ]
