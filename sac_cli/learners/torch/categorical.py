"""The categorical critic (Bellemare et al. 2017, arXiv:1707.06887).

A critic gives a logit for each of some fixed returns, the `atoms`, and Q is the mean of
that distribution. `logits` has shape (critics, batch, atoms). A distribution is its `values` and
their `probabilities`, each of shape (batch, any).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from sac_cli.learners.torch import equations
from sac_cli.learners.torch.policy_heads import Sample

Distribution = tuple[Tensor, Tensor]


@dataclass
class CategoricalHead:
    atoms: Tensor

    def q(self, outputs: Tensor) -> Tensor:
        return mean(outputs, self.atoms)

    def soft_value(self, outputs: Tensor, sample: Sample, alpha: Tensor) -> Distribution:
        values, probabilities = soft_value(outputs, self.atoms, sample.log_prob, alpha)
        return values, sample.expect(probabilities)

    def certain(self, value: Tensor) -> Distribution:
        return value[:, None], torch.ones_like(value[:, None])

    def q_target(self, reward: Tensor, discount: Tensor, next_value: Distribution) -> Tensor:
        values, probabilities = next_value
        backups = equations.q_target(reward[:, None], discount[:, None], values)
        return project(backups, probabilities, self.atoms)

    def q_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return q_loss(outputs, target)


def mean(logits: Tensor, atoms: Tensor) -> Tensor:
    """Q, of shape (critics, batch)."""
    return logits.softmax(dim=-1) @ atoms


def soft_value(
    logits: Tensor, atoms: Tensor, log_prob: Tensor, alpha: Tensor
) -> tuple[Tensor, Tensor]:
    """The distribution whose mean is `equations.soft_value`: the smaller critic's, shifted."""
    q1, q2 = mean(logits, atoms)[..., None]
    smaller = torch.where(q1 <= q2, logits[0], logits[1])
    return atoms - alpha * log_prob[:, None], smaller.softmax(dim=-1)


def project(values: Tensor, probabilities: Tensor, atoms: Tensor) -> Tensor:
    """Share each value's probability between the two atoms around it, which keeps the mean.

    A value beyond the atoms counts as the outermost.
    """
    padded = torch.cat([2 * atoms[:1], atoms, 2 * atoms[-1:]])  # Any neighbours do for the ends.
    below, above = padded[:-2], padded[2:]
    values = values.clamp(atoms[0], atoms[-1])[..., None]
    # In place from here on: these are the update's largest tensors.
    rising = (values - below).div_(atoms - below)
    falling = (above - values).div_(above - atoms)
    nearness = rising.clamp_(max=falling).relu_()
    return probabilities[:, None].bmm(nearness).squeeze(1)


def q_loss(logits: Tensor, target: Tensor) -> Tensor:
    """The cross-entropy from the projected backup, summed over the critics."""
    return -(target.detach() * logits.log_softmax(dim=-1)).sum(dim=-1).mean(dim=1).sum()
