"""Stepping the copies of the environment with an actor's actions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sac_cli.collection.actors import Actor
from sac_cli.envs.adapter import Outcome
from sac_cli.envs.vector import VectorEnv
from sac_cli.errors import DivergenceError
from sac_cli.state import Array, Observation, all_finite


class Turn(NamedTuple):
    """One transition from each copy."""

    observations: Observation
    actions: Array
    outcomes: list[Outcome]


class Collector:
    """A step that raises leaves the state as it was, so a run can still be saved.

    An episode begins only with its first step, so that an evaluation can come between two.
    """

    def __init__(self, envs: VectorEnv, size: int, seed_of: Callable[[int, int], int]) -> None:
        """`size` is an observation's. `seed_of` gives the seed for a copy's n-th episode."""
        self._envs, self._seed_of = envs, seed_of
        self._observations = np.zeros((envs.copies, size))
        self._numbers = [-1] * envs.copies  # Of each copy's latest episode.
        self.ended = list(range(envs.copies))  # The copies whose latest episode is over.

    @property
    def between_episodes(self) -> bool:
        return len(self.ended) == self._envs.copies

    def begin_episodes(self) -> None:
        seeds = {copy: (self._seed_of(copy, self._numbers[copy] + 1),) for copy in self.ended}
        for copy, (snapshot, first) in zip(seeds, self._envs.call("begin", seeds), strict=True):
            self._began(copy, snapshot, first)
        self.ended = []

    def _began(self, copy: int, snapshot: bytes, first: Observation) -> None:
        self._observations[copy] = first
        self._numbers[copy] += 1

    def step(self, actor: Actor, meanwhile: Callable[[], None] | None = None) -> Turn:
        if self.ended:
            self.begin_episodes()
        observations = self._observations
        actions = actor(observations)
        if not all_finite(actions):
            raise DivergenceError("The policy's action is not finite.")
        self._envs.start_step(actions)
        if meanwhile:
            meanwhile()
        outcomes = self._envs.finish_step()
        self._observations = np.empty(observations.shape)
        for copy, outcome in enumerate(outcomes):
            self._observations[copy] = outcome.observation
            if outcome.episode:
                self.ended.append(copy)
        return Turn(observations, actions, outcomes)
