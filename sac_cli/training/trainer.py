"""Collecting and learning: the part of a run that decides what is learned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from sac_cli.agent.history import History
from sac_cli.collection.actors import Actor
from sac_cli.collection.collector import Turn
from sac_cli.collection.exploration import Exploration
from sac_cli.collection.resumable import ResumableCollector
from sac_cli.envs.adapter import Outcome
from sac_cli.envs.episodes import Episode
from sac_cli.errors import DivergenceError
from sac_cli.learners.contract import Learner
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.sampler import Sampler
from sac_cli.replay.statistics import RunningStatistic
from sac_cli.state import Observation, State, Stateful, Weights, all_finite


@dataclass
class Trainer:
    collector: ResumableCollector
    exploration: Exploration
    warmup_actor: Actor
    actor: Actor
    history: History
    buffer: ReplayBuffer
    watchers: Sequence[Callable[[Observation, Sequence[Outcome]], None]]  # Are shown each turn.
    statistics: Mapping[str, RunningStatistic]
    samplers: Sequence[Sampler]  # Each fills its rows of the learner's batch.
    stateful: Mapping[str, Stateful]  # What else a save must hold.
    learner: Learner
    noise: RandomBlocks
    warmup_steps: int
    updates_per_step: Fraction

    def __post_init__(self) -> None:
        self._updates, self._steps = self.updates_per_step.as_integer_ratio()
        self.is_sampling = False  # It stays True if the environment fails while it judges goals.
        parts = ("collector", "exploration", "history", "buffer", "learner", "noise")
        self._stateful: dict[str, Stateful] = {name: getattr(self, name) for name in parts}
        self._stateful |= {**self.statistics, **self.stateful}

    @property
    def step(self) -> int:
        return self.buffer.count

    @property
    def owed(self) -> int:
        """The updates that the steps so far have earned, and that are still to be made."""
        earned = (self.buffer.count - self.warmup_steps) * self._updates // self._steps
        return max(earned - self.learner.updates, 0)

    def collect(self) -> list[Episode]:
        """One transition from each copy. Returns the episodes that ended."""
        buffer, collector = self.buffer, self.collector
        actor = self.warmup_actor if buffer.count < self.warmup_steps else self.actor
        observations, actions, outcomes = self._take_turn(actor)
        buffer.add(observations, actions, outcomes)
        self.history.add(observations, actions, collector.ended)
        self.exploration.advance(collector.ended)
        for watch in self.watchers:
            watch(observations, outcomes)
        return [o.episode for o in outcomes if o.episode] if collector.ended else []

    def _take_turn(self, actor: Actor) -> Turn:
        return self.collector.step(actor)

    def learn(self, updates: int) -> None:
        for _ in range(updates):
            self.is_sampling = True
            for sampler in self.samplers:
                sampler.sample()
            self.is_sampling = False
            self.learner.update(self.learner.batch, self.noise.next())

    def return_to_saved_episodes(self) -> int:
        """Returns how many could not be replayed. Those count as timed out."""
        lost = self.collector.return_to_saved_episodes()
        self.history.forget(lost)
        for copy in lost:
            self.buffer.truncate(copy)
        return len(lost)

    def weights(self) -> Weights:
        """Refuses broken ones."""
        weights = self.learner.weights()
        for statistic in self.statistics.values():
            weights |= statistic.weights()
        _check_finite(weights, "The weight")
        return weights

    def state(self) -> State:
        """Refuses a broken state, so that it can never replace a sound save."""
        state = {name: part.state() for name, part in self._stateful.items()}
        self.weights()
        _check_finite(state["learner"]["second_moment"], "The squared gradient of")
        _check_finite({"loss": state["learner"]["totals"]}, "A")
        return state

    def load_state(self, state: State) -> None:
        for name, part in self._stateful.items():
            part.load_state(state[name])


def _check_finite(weights: Weights, what: str) -> None:
    for name, values in weights.items():
        if not all_finite(values):
            raise DivergenceError(f"{what} {name} is not finite.")
