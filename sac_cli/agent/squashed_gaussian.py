"""The policy's distribution: a Gaussian squashed into [-1, 1] by tanh."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN


def sample(head: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """A reparameterised action and its log-density (first paper, equations 11 and 21).

    head: (batch, 2 × actions), the means and then log σ. noise: (batch, actions), standard normal.
    Returns shapes (batch, actions) and (batch,).
    """
    mean, log_std = head.chunk(2, dim=-1)
    log_std = log_std.clamp(LOG_STD_MIN, LOG_STD_MAX)
    u = mean + log_std.exp() * noise
    log_gaussian = -0.5 * noise.square() - log_std - 0.5 * math.log(2 * math.pi)
    return torch.tanh(u), (log_gaussian - log_tanh_slope(u)).sum(dim=-1)


def log_tanh_slope(u: Tensor) -> Tensor:
    """log(1 − tanh² u), in a form that stays finite where tanh saturates."""
    return 2 * (math.log(2) - u - softplus(-2 * u))
