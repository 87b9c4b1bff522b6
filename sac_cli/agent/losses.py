"""SAC's losses, as pure functions. `q` has shape (critics, batch), the other tensors (batch,).

Equation numbers are those of the first paper (arXiv:1801.01290) unless they say otherwise.
"""

from torch import Tensor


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


def alpha_loss(log_alpha: Tensor, log_prob: Tensor, target_entropy: float) -> Tensor:
    """The second paper's equation 18, in log α: α rises while the entropy is below its target."""
    return -log_alpha * (log_prob.detach().mean() + target_entropy)
