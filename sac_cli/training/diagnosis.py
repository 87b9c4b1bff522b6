"""Telling early that a task's units are beyond what plain networks can learn."""

from collections.abc import Iterator

import numpy as np

from sac_cli.agent.spec import AgentSpec
from sac_cli.replay.buffer import ReplayBuffer

# Adam moves a weight by about `lr` an update, from about 0.1. MuJoCo's returns are some hundreds.
_LARGEST_RETURN, _SMALLEST_RETURN, _LARGEST_OBSERVATION = 1e5, 1e-3, 1e3


def units_out_of_reach(spec: AgentSpec, gamma: float, buffer: ReplayBuffer) -> Iterator[str]:
    """What to tell the user, from the first transitions."""
    stored = min(buffer.count, buffer.capacity)
    size = float(np.abs(buffer.reward[:stored]).mean(dtype=float))
    value = size * spec.rewards.scale / max(1 - gamma, 1e-3)
    if not spec.rewards.normalised and size and not _SMALLEST_RETURN < value < _LARGEST_RETURN:
        verdict = "dwarfs what the critics can reach" if value > 1 else "is lost in the entropy"
        yield (
            f"Rewards are about {size:.2g} a step, and a return of about {value:.2g} {verdict}. "
            "Expect a poor policy. Start again with algo=sac_plus, or with "
            f"reward_scale={1 / size:.1g}."
        )
    vectors = spec.spaces.observation.vector_size
    columns = [column for column in buffer.observations if column.entries.start < vectors]
    sizes = np.hstack([*(np.median(abs(each.rows[:stored]), axis=0) for each in columns), 0])
    name = spec.spaces.observation.name_of(int(sizes.argmax()))
    if not spec.inputs.standardised and sizes.max() > _LARGEST_OBSERVATION:
        yield (
            f"{name} is about {sizes.max():.2g}, which swamps "
            "networks that expect about 1. Expect a poor policy. Start again with algo=sac_plus, "
            "or with normalise.observations=true."
        )
