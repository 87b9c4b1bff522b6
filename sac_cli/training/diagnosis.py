"""Telling early that a task's units are beyond what plain networks can learn."""

from collections.abc import Iterator

import numpy as np

from sac_cli.config import Config
from sac_cli.envs.spaces import ObservationSpec
from sac_cli.state import Array

AFTER_STEPS = 500

# Adam moves a weight by about `lr` an update, from about 0.1. MuJoCo's returns are some hundreds.
_LARGEST_RETURN, _SMALLEST_RETURN, _LARGEST_OBSERVATION = 1e5, 1e-3, 1e3


def units_out_of_reach(
    config: Config, spec: ObservationSpec, observations: Array, rewards: Array
) -> Iterator[str]:
    """What to tell the user, from the first transitions."""
    size = float(np.abs(rewards).mean(dtype=float))
    value = size * config.reward_scale / max(1 - config.gamma, 1e-3)
    if not config.normalise.rewards and size and not _SMALLEST_RETURN < value < _LARGEST_RETURN:
        verdict = "dwarfs what the critics can reach" if value > 1 else "is lost in the entropy"
        yield (
            f"Rewards are about {size:.2g} a step, and a return of about {value:.2g} {verdict}. "
            "Expect a poor policy. Start again with algo=sac_plus, or with "
            f"reward_scale={1 / size:.1g}."
        )
    sizes = np.median(np.abs(observations), axis=0)
    if not config.normalise.observations and sizes.max() > _LARGEST_OBSERVATION:
        yield (
            f"{spec.name_of(int(sizes.argmax()))} is about {sizes.max():.2g}, which swamps "
            "networks that expect about 1. Expect a poor policy. Start again with algo=sac_plus, "
            "or with normalise.observations=true."
        )
