"""Building the trainer: where the settings are handed out to the parts that use them."""

from fractions import Fraction

import numpy as np

from sac_cli.agent.normalisation import standardise
from sac_cli.agent.spec import AgentSpec
from sac_cli.collection.actors import learning_actor, random_actor
from sac_cli.collection.exploration import Exploration
from sac_cli.collection.resumable import ResumableCollector
from sac_cli.config import Config
from sac_cli.envs.vector import VectorEnv
from sac_cli.learners.contract import Learner
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.n_step import n_step
from sac_cli.replay.normalise import normalise_observations, normalise_rewards
from sac_cli.replay.observations import Observations
from sac_cli.replay.one_step import one_step
from sac_cli.replay.sampler import Sample, Sampler, Transform
from sac_cli.replay.statistics import LargestReturn, ObservationMoments, RunningStatistic
from sac_cli.state import Array, Observation, Weights
from sac_cli.training.trainer import Trainer


def make_trainer(
    config: Config, spec: AgentSpec, weights: Weights, envs: VectorEnv, learner: Learner
) -> Trainer:
    seed, copies, standardised = config.seed, config.env.num, spec.encoder.kind == "standardise"
    buffer = ReplayBuffer(spec.spaces, config.buffer_rows, copies, centred=standardised)
    sample = Sample.into(learner.batch)
    transforms: list[Transform] = [one_step(buffer, sample, config.gamma)]
    if config.n_step > 1:
        transforms.append(n_step(buffer, sample, config.gamma, config.n_step))
    transforms.append(Observations(buffer, sample))
    statistics: dict[str, RunningStatistic] = {}
    encode = _as_float32
    if standardised:
        statistics["observation_moments"] = moments = ObservationMoments(weights)
        transforms.append(normalise_observations(buffer, sample, moments))

        def encode(observations: Observation) -> Array:
            return standardise(observations, moments.mean, moments.scale)

    if spec.rewards.normalised:
        statistics["largest_return"] = largest = LargestReturn(weights, config.gamma, copies)
        transforms.append(normalise_rewards(sample, largest))

    exploration = Exploration(seed, (copies, spec.action_size), config.noise_correlation)
    actor = learning_actor(learner, encode, exploration)
    return Trainer(
        collector=ResumableCollector(envs, spec.spaces, seed),
        exploration=exploration,
        # Random actions would take a trained policy to states that it never meets.
        warmup_actor=actor if config.init else random_actor(exploration),
        actor=actor,
        buffer=buffer,
        statistics=statistics,
        sampler=Sampler(buffer, sample, transforms, seed),
        learner=learner,
        noise=RandomBlocks(seed, "updates", "normal", learner.noise_shape),
        warmup_steps=config.warmup_steps,
        updates_per_step=Fraction(config.updates_per_step).limit_denominator(10**9),  # 0.1 is 1/10.
    )


def _as_float32(observations: Observation) -> Array:
    return observations.astype(np.float32)
