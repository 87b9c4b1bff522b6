"""What the last evaluation means, beside what training met."""

import numpy as np

from sac_cli.config import Config
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.training.diagnosis.stored import episode_returns, rows_between
from sac_cli.training.trainer import Trainer

_LEAST_UPDATES = 2_000  # Nobody expects anything of a shorter run.
_TIMES_A_RETURN = 10  # A loss this large matters even if it comes in few episodes.


def no_better_than_random(config: Config, trainer: Trainer, final_return: float) -> str | None:
    """A few episodes may be unlucky, so the last fifth of training must show no gain either."""
    if trainer.learner.updates < _LEAST_UPDATES or config.eval.metric != "return":
        return None
    buffer, step = trainer.buffer, trainer.step
    at_random = episode_returns(buffer, 0, trainer.warmup_steps)
    lately = episode_returns(buffer, step - step // 5, step)
    if not (len(at_random) and len(lately)) or final_return > at_random.mean():
        return None
    chance = np.sqrt(at_random.var() / len(at_random) + lately.var() / len(lately))
    if lately.mean() > at_random.mean() + chance:
        return None
    other = "" if config.algo == "sac_plus" else "algo=sac_plus, "
    return (
        f"The final return, {final_return:.4g}, is no better than the {at_random.mean():.4g} of "
        f"the warm-up's random actions. Try {other}more total_steps or, if the observation hides "
        "a velocity or a delay, observation.history=3."
    )


def rare_losses(buffer: ReplayBuffer, final_return: float) -> str | None:
    """Losses that decide the mean return, and that an evaluation of a few episodes has missed."""
    rows = rows_between(buffer)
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
