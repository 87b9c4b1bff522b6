"""SAC's equations, as pure functions. `q` has shape (critics, batch), the other tensors (batch,).

Equation numbers are those of the first paper (arXiv:1801.01290) unless they say otherwise.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN


def sample(head: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 11 and 21: a Gaussian's sample squashed into [-1, 1], and its log-density.

    head: (batch, 2 × actions), the means and then log σ. noise: (batch, actions), standard normal.
    """
    mean, log_std = head.chunk(2, dim=-1)
    log_std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)
    u = mean + log_std.exp() * noise
    log_gaussian = -0.5 * noise.square() - log_std - 0.5 * math.log(2 * math.pi)
    return torch.tanh(u), (log_gaussian - log_tanh_slope(u)).sum(dim=-1)


def log_tanh_slope(u: Tensor) -> Tensor:
    """log(1 − tanh² u), in a form that stays finite where tanh saturates."""
    return 2 * (math.log(2) - u - softplus(-2 * u))


def soft_value(q: Tensor, log_prob: Tensor, alpha: Tensor) -> Tensor:
    """Equation 3 from one sampled action, by the smaller critic: min Q(s, ã) − α log π(ã|s)."""
    return q.amin(dim=0) - alpha * log_prob


def value_loss(value: Tensor, soft_value: Tensor) -> Tensor:
    """Equation 5: V learns the soft value."""
    return 0.5 * (value - soft_value.detach()).square().mean()


def q_target(reward: Tensor, discount: Tensor, next_value: Tensor) -> Tensor:
    """Equation 8, the soft Bellman backup. The discount is 0 after a termination."""
    return reward + discount * next_value


def q_loss(q: Tensor, target: Tensor) -> Tensor:
    """Equation 7, summed over the critics."""
    return 0.5 * (q - target.detach()).square().mean(dim=1).sum()


def policy_loss(soft_value: Tensor) -> Tensor:
    """Equation 12: the KL divergence from exp(Q/α) is, but for constants, minus the soft value."""
    return -soft_value.mean()


def choice_loss(log_p: Tensor, q: Tensor, alpha: Tensor) -> Tensor:
    """The same for discrete choices, as a sum. Both are of shape (batch, branches, choices)."""
    return (log_p.exp() * (alpha * log_p - q)).sum(dim=(1, 2)).mean()


def alpha_loss(log_alpha: Tensor, log_prob: Tensor, target_entropy: Tensor | float) -> Tensor:
    """The second paper's equation 18, in log α: α rises while the entropy is below its target."""
    return -log_alpha * (log_prob.detach().mean() + target_entropy)
