"""Who chooses the actions."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from sac_cli.agent.policy import Policy
from sac_cli.collection.exploration import Exploration
from sac_cli.learners.contract import Learner
from sac_cli.state import Array, Observation


class Actor(Protocol):
    def __call__(self, observations: Observation, /) -> Array:
        """From a flat observation of each copy to its action in [-1, 1]."""


def random_actor(exploration: Exploration) -> Actor:
    return lambda _: exploration.uniform()


def learning_actor(
    learner: Learner, encode: Callable[[Observation], Array], exploration: Exploration
) -> Actor:
    """Samples from the policy as it is now."""
    return lambda observations: learner.act(encode(observations), exploration.noise)


def policy_actor(policy: Policy, rng: np.random.Generator | None) -> Actor:
    """A fixed policy, for one copy. It samples if it has `rng`."""

    def act(observations: Observation) -> Array:
        with np.errstate(all="ignore"):  # The collector's message says it better.
            return policy.act(observations[0], rng)[None]

    return act
