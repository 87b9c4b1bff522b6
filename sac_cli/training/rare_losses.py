"""Telling that an evaluation of a few episodes has missed a loss that decides the mean return."""

import numpy as np

from sac_cli.replay.buffer import ReplayBuffer

_TIMES_A_RETURN = 10  # A loss this large matters even if it comes in few episodes.


def note_on_rare_losses(buffer: ReplayBuffer, final_return: float) -> str | None:
    rows = np.arange(buffer.oldest, buffer.count) % buffer.size
    rewards = buffer.reward[rows].astype(float)
    episodes = max(int(np.sum(buffer.terminated[rows] | buffer.truncated[rows])), 1)
    usual_return = abs(final_return) + np.quantile(abs(rewards), 0.9) * len(rewards) / episodes
    is_huge = rewards < -_TIMES_A_RETURN * usual_return
    losses, others = rewards[is_huge], rewards[~is_huge]
    cost = -losses.sum() / episodes
    if cost <= usual_return or len(losses) > episodes / _TIMES_A_RETURN:
        return None
    if -losses.max() < _TIMES_A_RETURN * abs(others).max(initial=0):
        return None  # They are only the worst of the usual rewards.
    return (
        f"Training met {len(losses):,} reward(s) of about {losses.mean():.3g} in {episodes:,} "
        f"episodes, which is {-cost:.3g} for each, and the last evaluation met none. If the policy "
        "still runs that risk, its return flatters it. Score it on many more episodes with "
        "sac-eval, and train for longer or make the loss more frequent and smaller."
    )
