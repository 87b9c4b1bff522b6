"""Who chooses the actions."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from sac_cli.agent.policy import Policy
from sac_cli.collection.exploration import Exploration
from sac_cli.envs.spaces import Spaces
from sac_cli.learners.contract import Learner
from sac_cli.state import Array, Observation


class Actor(Protocol):
    def __call__(self, observations: Observation, /) -> Array:
        """From a flat observation of each copy to its action, as the agent gives it."""


def random_actor(exploration: Exploration, spaces: Spaces) -> Actor:
    """Uniform over the continuous range, and among the choices that are allowed."""
    size, mask = spaces.action.continuous, slice(spaces.observation.size, None)

    def act(observations: Observation) -> Array:
        actions = exploration.uniform()
        if spaces.action.choices:
            actions[:, size:] = spaces.action.choose(actions[:, size:], observations[:, mask])
        return actions

    return act


def learning_actor(
    learner: Learner, to_rows: Callable[[Observation], Array], exploration: Exploration
) -> Actor:
    """Samples from the policy as it is now."""
    return lambda observations: learner.act(to_rows(observations), exploration.noise)


def policy_actor(policy: Policy, spaces: Spaces, rng: np.random.Generator | None) -> Actor:
    """A fixed policy, for one episode in one copy with these spaces. It samples if it has `rng`."""
    shown = np.repeat([not p.critic_only for p in spaces.parts], [p.size for p in spaces.parts])
    entries = slice(None) if shown.all() else shown
    policy.reset()

    def act(observations: Observation) -> Array:
        return policy.act(observations[0, entries], rng)[None]

    return np.errstate(all="ignore")(act)  # The collector's message says it better.
