"""Faults of the task itself, which its first steps show."""

import numpy as np

from sac_cli.agent.spec import AgentSpec
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.training.diagnosis.stored import rows_between
from sac_cli.training.evaluator import EvaluationEnv

# Adam moves a weight by about `lr` an update, from about 0.1. MuJoCo's returns are some hundreds.
_LARGEST_RETURN, _SMALLEST_RETURN, _LARGEST_OBSERVATION = 1e5, 1e-3, 100


def rewards_out_of_reach(spec: AgentSpec, gamma: float, buffer: ReplayBuffer) -> str | None:
    size = float(np.abs(buffer.reward[rows_between(buffer)]).mean(dtype=float))
    value = size * spec.rewards.scale / max(1 - gamma, 1e-3)
    if spec.rewards.normalised or not size or _SMALLEST_RETURN < value < _LARGEST_RETURN:
        return None
    verdict = "dwarfs what the critics can reach" if value > 1 else "is lost in the entropy"
    return (
        f"Rewards are about {size:.2g} a step, and a return of about {value:.2g} {verdict}. "
        "Expect a poor policy. Start again with algo=sac_plus, or with "
        f"reward_scale={1 / size:.1g}."
    )


def observations_out_of_reach(spec: AgentSpec, buffer: ReplayBuffer) -> str | None:
    rows, vectors = rows_between(buffer), spec.spaces.observation.vector_size
    columns = [column for column in buffer.observations if column.entries.start < vectors]
    sizes = np.hstack([*(np.median(abs(each.rows[rows]), axis=0) for each in columns), 0])
    if spec.inputs.standardised or sizes.max() <= _LARGEST_OBSERVATION:
        return None
    return (
        f"{spec.spaces.observation.name_of(int(sizes.argmax()))} is about {sizes.max():.2g}, which "
        "swamps networks that expect about 1. Expect a poor policy. Start again with "
        "algo=sac_plus, or with normalise.observations=true."
    )


def constant_observations(buffer: ReplayBuffer) -> str | None:
    rows = rows_between(buffer)
    is_a_bandit = (buffer.terminated[rows] | buffer.truncated[rows]).all()
    if is_a_bandit or any((c.rows[rows] != c.rows[rows[0]]).any() for c in buffer.observations):
        return None
    return (
        f"The observation has not changed in {len(rows):,} steps, so the policy cannot react to "
        "anything. Check that step() returns the new state."
    )


def constant_rewards(buffer: ReplayBuffer) -> str | None:
    rows = rows_between(buffer)
    reward = buffer.reward[rows[0]]
    pays_for_ending = reward != 0 and buffer.terminated[rows].any()  # Sooner or later, as CartPole.
    if buffer.goals or pays_for_ending or (buffer.reward[rows] != reward).any():
        return None
    return (
        f"Every reward in {len(rows):,} steps has been {reward + 0.0:g}, so there is nothing to "
        "learn from. Check what step() returns. If the reward is only far away, pay for coming "
        "closer, or give demos=."
    )


def ignored_actions(evaluation: EvaluationEnv | None) -> str | None:
    """It is tried on the evaluation's instance, and only if that is apart from the training's."""
    if evaluation is None or evaluation.patience:
        return None
    with evaluation.guard():
        (ignores_them,) = evaluation.env.call("ignores_actions", {0: ()})
    if not ignores_them:
        return None
    return (
        "Two episodes with different actions had the very same observations and rewards, so the "
        "actions seem to change nothing. Check that step() applies its action."
    )
