"""Faults that show while the networks learn."""

import numpy as np

from sac_cli.agent.spec import NORMAL_RETURN, AgentSpec
from sac_cli.config import Config
from sac_cli.training.diagnosis.stored import episode_returns, rows_between
from sac_cli.training.trainer import Trainer

_LONGEST_HORIZON = 10_000  # In steps, for a γ at or near 1.
_RECENT_STEPS = 2_000


def runaway(config: Config, spec: AgentSpec, trainer: Trainer) -> str | None:
    """Q far beyond any return that the rewards and the entropy can add up to."""
    if not trainer.learner.updates:
        return None
    now, buffer = trainer.learner.statistics(), trainer.buffer
    horizon = 1 / max(1 - config.gamma, 1 / _LONGEST_HORIZON)
    largest_reward = float(np.abs(buffer.reward[rows_between(buffer)]).max())
    earned = NORMAL_RETURN if spec.rewards.normalised else largest_reward * horizon
    bonus = max(config.alpha.value, 1) * (1 + spec.action_size) * horizon
    most = spec.rewards.scale * earned + bonus
    may_be_a_rare_loss = bool(spec.critic_head.tail_bins)
    if (may_be_a_rare_loss or abs(now.q) < 2 * most) and now.alpha < most:
        return None
    return (
        f"The critics have run away: Q is {now.q:.2g} and α {now.alpha:.2g}, where no return can "
        f"be much beyond ±{most:.1g}. Start again with a lower gamma, tau or lr."
    )


def stuck_on_a_bound(spec: AgentSpec, trainer: Trainer) -> str | None:
    """A bound may be the best action, so the returns must be no better than the warm-up's too."""
    buffer, start = trainer.buffer, trainer.step - _RECENT_STEPS
    if start < trainer.warmup_steps or not (size := spec.spaces.action.continuous):
        return None
    actions = buffer.action[rows_between(buffer, start), :size]
    if (abs(actions) > 0.99).mean(axis=0).min() < 0.95:
        return None
    recent = episode_returns(buffer, start, trainer.step)
    at_first = episode_returns(buffer, 0, trainer.warmup_steps)
    if not (len(recent) and len(at_first)) or recent.mean() > at_first.mean():
        return None
    return (
        f"The actions have sat on their bounds for {len(actions):,} steps, and earn less than "
        "the warm-up's. Start again with algo=sac_plus, or with normalise.observations=true and a "
        "learned alpha."
    )
