"""Building the trainer: where the settings are handed out to the parts that use them."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from sac_cli.agent.history import History
from sac_cli.agent.normalisation import gains_by_column
from sac_cli.agent.spec import AgentSpec
from sac_cli.collection.actors import learning_actor, random_actor
from sac_cli.collection.exploration import Exploration
from sac_cli.collection.resumable import ResumableCollector
from sac_cli.config import Config
from sac_cli.envs.adapter import Outcome
from sac_cli.envs.goals import GoalInterface
from sac_cli.envs.vector import VectorEnv
from sac_cli.learners.contract import Batch, Learner
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.demonstrations import fill
from sac_cli.replay.eventful import PreferEventful
from sac_cli.replay.hindsight import Hindsight, Relabelling
from sac_cli.replay.history import history
from sac_cli.replay.n_step import n_step
from sac_cli.replay.normalise import (
    centre_rewards,
    normalise_observations,
    normalise_rewards,
    standardiser,
)
from sac_cli.replay.observation_range import ObservationRange
from sac_cli.replay.observations import Observations
from sac_cli.replay.one_step import one_step
from sac_cli.replay.reward_offset import CentredReturn
from sac_cli.replay.sampler import Sample, Sampler, Transform
from sac_cli.replay.shifts import shift_images
from sac_cli.replay.statistics import (
    Brightest,
    EverMasked,
    LargestReturn,
    ObservationMoments,
    RunningStatistic,
)
from sac_cli.state import Array, Observation, Stateful, Weights
from sac_cli.storage.datasets import Dataset
from sac_cli.training.overlap import OverlappingTrainer
from sac_cli.training.trainer import Trainer


class _Replay:
    """The parts between a step and a batch."""

    def __init__(
        self, config: Config, spec: AgentSpec, weights: Weights, goals: Relabelling | None
    ) -> None:
        self._config, self._goals, self._layout = config, goals, spec.layout
        self._moments = None
        self._returns: LargestReturn | CentredReturn | None = None
        self.statistics: dict[str, RunningStatistic] = {}
        self.stateful: dict[str, Stateful] = {"ends_on_success": goals.ending} if goals else {}
        self.samplers: list[Sampler] = []
        self._gains = np.ones(0, np.float32)
        if vectors := spec.spaces.observation.vector_size:
            self.statistics["observation_range"] = ObservationRange(weights, vectors)
        if spec.layout.cameras:
            self.statistics["brightest"] = brightest = Brightest(weights, spec.layout)
            self._gains = brightest.gains
        if choices := spec.spaces.action.choices:
            self.statistics["ever_masked"] = EverMasked(weights, choices)
        if spec.inputs.standardised:
            self.statistics["observation_moments"] = self._moments = ObservationMoments(weights)
        if spec.rewards.normalised:
            streams = config.env.num * (2 if goals else 1)
            kind = CentredReturn if spec.rewards.centred else LargestReturn
            self._returns = kind(weights, config.gamma, streams, spec.critic_head.reach)
            self.statistics["largest_return"] = self._returns
            if goals and isinstance(self._returns, CentredReturn):
                self._returns.drop_offset()  # A relabelled episode may end at any step.

    def rows_for_acting(self, history: History) -> Callable[[Observation], Array]:
        """From each copy's observation to its row, as a batch would have it."""
        layout, standardise = self._layout, None
        raw = np.zeros((len(history), layout.size))
        rows = raw.astype(np.float32)
        if self._moments:
            origin = np.zeros_like(self._moments.mean)
            standardise = standardiser(self._moments, layout, origin, (raw, rows))

        def convert(observations: Observation) -> Array:
            rows[:] = present = history.rows(observations)
            if standardise:
                raw[:] = present
                standardise()
            for camera in layout.cameras:
                rows[:, camera.columns] *= gains_by_column(camera, self._gains)
            return rows

        return convert

    def count(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        """Toward the running statistics."""
        if self._goals and self.statistics:
            observations, outcomes = self._goals.with_goals_reached(observations, outcomes)
        for statistic in self.statistics.values():
            statistic.add(observations, outcomes)

    def sample_from(self, buffer: ReplayBuffer, into: Batch, name: str) -> None:
        config, layout, sample = self._config, self._layout, Sample.into(into)
        transforms: list[Transform] = []
        if self._goals and config.her_focus:
            draws = self._draws(f"{name} tries", (len(sample.first), 2))
            eventful = PreferEventful(
                buffer, sample, self._goals, draws, layout.history, config.her_focus
            )
            self.stateful[f"{name} eventful"] = eventful
            transforms.append(eventful)
        transforms.append(one_step(buffer, sample, config.gamma))
        if (longest := max(config.return_lengths)) > 1:
            transforms.append(n_step(buffer, sample, config.gamma, *config.return_lengths))
        fetch: list[Transform] = [Observations(buffer, sample, layout)]
        if layout.history > 1:
            fetch.append(history(buffer, sample, layout))
        if self._goals:
            draws = self._draws(f"{name} goals", sample.first.shape)
            hindsight = Hindsight(buffer, sample, self._goals, draws, config.gamma, longest, layout)
            fetch = [hindsight.relabel, *fetch, hindsight.substitute]
        transforms += fetch
        for number, camera in enumerate(layout.cameras):
            draws = self._draws(f"{name} shifts {number}", (2, len(sample.first), 2))
            transforms.append(shift_images(sample, camera, draws, self._gains))
        if self._moments:
            transforms.append(normalise_observations(buffer, sample, self._moments, layout))
        if isinstance(self._returns, CentredReturn):
            transforms.append(centre_rewards(buffer, sample, self._returns, config.gamma))
        if self._returns:
            transforms.append(normalise_rewards(sample, self._returns))
        self.samplers.append(Sampler(buffer, sample, transforms, config.seed, name, layout.history))
        self.stateful["sampler" if name == "replay" else f"{name} sampler"] = self.samplers[-1]

    def _draws(self, use: str, shape: tuple[int, ...]) -> RandomBlocks:
        self.stateful[use] = draws = RandomBlocks(self._config.seed, use, "uniform", shape)
        return draws


def make_trainer(
    config: Config,
    spec: AgentSpec,
    weights: Weights,
    envs: VectorEnv,
    learner: Learner,
    interface: GoalInterface | None = None,
    demos: Dataset | None = None,
) -> Trainer:
    seed, copies, centred = config.seed, config.env.num, spec.inputs.standardised
    goals = None
    if interface:
        goals = Relabelling(interface, lambda *rows: envs.call("judge", {0: rows})[0])
    replay, warmup_steps = _Replay(config, spec, weights, goals), config.warmup_steps
    buffer = ReplayBuffer(spec.spaces, config.buffer_rows, copies, centred, goals=bool(goals))
    own = config.batch_size - (config.batch_size // 2 if demos else 0)
    replay.sample_from(buffer, Batch(*(rows[:own] for rows in learner.batch)), "replay")
    if demos:
        shown = ReplayBuffer(spec.spaces, demos.survey.steps, 1, centred, goals=bool(goals))
        fill(shown, demos.episodes(), goals, replay.count)
        replay.sample_from(shown, Batch(*(rows[own:] for rows in learner.batch)), "demos")
        warmup_steps = max(warmup_steps - shown.count, 0)

    exploration = Exploration(seed, (copies, spec.action_size), config.noise_correlations)
    past = History(spec.layout, copies)
    actor = learning_actor(learner, replay.rows_for_acting(past), exploration)
    if config.update_timing == "episode":  # Compile now, and not within an episode.
        actor(np.zeros((copies, spec.spaces.size)))
    overlapping = partial(OverlappingTrainer, asks_the_simulators=bool(goals))
    return (overlapping if config.overlaps else Trainer)(
        collector=ResumableCollector(envs, spec.spaces, seed),
        exploration=exploration,
        # Random actions would take a trained policy to states that it never meets.
        warmup_actor=actor if config.init else random_actor(exploration, spec.spaces),
        actor=actor,
        history=past,
        buffer=buffer,
        watchers=[replay.count, *([goals.watch] if goals else [])],
        statistics=replay.statistics,
        samplers=replay.samplers,
        stateful=replay.stateful,
        learner=learner,
        noise=RandomBlocks(seed, "updates", "normal", learner.noise_shape),
        warmup_steps=warmup_steps,
        updates_per_step=Fraction(config.updates_per_step).limit_denominator(10**9),  # 0.1 is 1/10.
    )
