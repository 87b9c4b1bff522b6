"""From the policy's outputs to actions: a squashed Gaussian, and beside it any discrete choices.

The critics take choices as inputs, so they can value how these interact. An expectation over a
branch is then a sum over candidates: the sampled action, with that branch's choice replaced.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from sac_cli.agent.spec import averaged, compared
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.learners.contract import RULED_OUT
from sac_cli.learners.torch import equations


@dataclass
class Sample:
    actions: Tensor  # (candidates, batch, action size). The first is drawn from the policy.
    log_prob: Tensor  # (batch,). For the choices it is its exact mean, which is minus the entropy.
    entropy_masked: Tensor | float  # The mean of what masks take from the most that is possible.

    def expect(self, values: Tensor) -> Tensor:
        """From a value for each candidate to one for each state."""
        return values.squeeze(0)

    def choice_loss(self, q: Tensor, alpha: Tensor) -> Tensor | float:
        return 0.0


class SquashedGaussian:
    def sample(self, head: Tensor, noise: Tensor, mask: Tensor, compare: bool = False) -> Sample:
        action, log_prob = equations.sample(head, noise)
        return Sample(action[None], log_prob, 0.0)


@dataclass
class _ChoiceSample(Sample):
    log_shares: Tensor  # (batch, branches, ranks): the policy among each branch's candidates.
    candidates: Tensor  # (branches, ranks): where each of those is in `actions`.
    averaged: int  # So many of the first make up a state's value.

    def expect(self, values: Tensor) -> Tensor:
        shares = self.log_shares.detach()[:, 0, : self.averaged].softmax(dim=-1)
        return torch.einsum("bc,cb...->b...", shares, values[: self.averaged])

    def choice_loss(self, q: Tensor, alpha: Tensor) -> Tensor:
        """It is 0, with the gradient that the policy loss has at the logits."""
        smaller = q.detach().amin(dim=0)
        advantages = (smaller - smaller[0]).T[:, self.candidates]
        loss = equations.choice_loss(self.log_shares, advantages, alpha)
        return loss - loss.detach()


class Choices:
    """Branches are padded to one length, with choices that are always ruled out."""

    def __init__(self, space: ActionSpec, device: torch.device) -> None:
        self._space, self._averaged = space, averaged(space)[0]
        ranks = compared(space)
        replaced = [
            (0, 0),
            *((b, rank) for b, count in enumerate(ranks) for rank in range(1, count)),
        ]
        numbers = {pair: number for number, pair in enumerate(replaced)}
        candidates = [
            [numbers.get((b, r), 0) for r in range(max(ranks))] for b in range(len(ranks))
        ]
        padding = [space.choices] * max(space.counts)
        columns = [[*range(b.start, b.stop), *padding][: len(padding)] for b in space.branches]
        self._replaced, self._candidates, self._columns = (
            torch.tensor(each, device=device) for each in (replaced, candidates, columns)
        )

    def sample(self, head: Tensor, noise: Tensor, mask: Tensor, compare: bool = False) -> Sample:
        """With `compare` it has candidates for every branch, and else those for the value."""
        size, batch = self._space.continuous, len(head)
        action, log_prob = equations.sample(head[:, : 2 * size], noise[:, :size])
        allowed = self._by_branch(mask)
        logits = self._by_branch(head[:, 2 * size :]).masked_fill(allowed == 0, RULED_OUT)
        log_p = logits.log_softmax(dim=-1)
        log_prob = log_prob + (log_p.exp() * log_p).sum(dim=(1, 2)).detach()
        entropy_masked = self._space.choice_entropy - allowed.sum(dim=2).log().sum(dim=1).mean()

        # With Gumbel noise, the order of the logits is a sample without replacement.
        perturbed = logits + self._by_branch(gumbel(noise[:, size:]))
        order = perturbed.topk(self._candidates.shape[1]).indices
        ranked = self._columns.expand(batch, -1, -1).gather(2, order)
        branch, rank = (self._replaced if compare else self._replaced[: self._averaged]).T
        chosen = ranked[:, :, 0].repeat(len(branch), 1, 1)
        chosen[torch.arange(len(branch)), :, branch] = ranked[:, branch, rank].T
        one_hot = head.new_zeros(len(branch), batch, self._space.choices + 1).scatter(2, chosen, 1)
        actions = torch.cat([action.expand(len(branch), -1, -1), one_hot[..., :-1]], dim=-1)
        log_shares = logits.gather(2, order).log_softmax(dim=-1)
        return _ChoiceSample(
            actions, log_prob, entropy_masked, log_shares, self._candidates, self._averaged
        )

    def _by_branch(self, values: Tensor) -> Tensor:
        return pad(values, (0, 1))[:, self._columns]


def gumbel(normal: Tensor) -> Tensor:
    """−log(−log Φ), by the smaller tail, which keeps its digits."""
    tail = torch.erfc(normal.abs() / math.sqrt(2)) / 2
    return -torch.where(normal > 0, -torch.log1p(-tail), -tail.log()).log()


PolicyHead = SquashedGaussian | Choices
