"""Adam, by torch's function. Its class would import the compiler, which takes seconds."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

from sac_cli.learners.contract import ADAM_BETAS, ADAM_EPSILON


class AdamState(NamedTuple):
    first_moment: Tensor
    second_moment: Tensor
    steps: Tensor


class Adam:
    def __init__(self, parameters: Iterable[Tensor], device: torch.device) -> None:
        self.lr, self._is_fused = 0.0, device.type in ("cpu", "cuda")
        counter = torch.zeros((), device=device if self._is_fused else "cpu")
        self.states = {
            p: AdamState(torch.zeros_like(p), torch.zeros_like(p), counter.clone())
            for p in parameters
        }

    def step(self, loss: Tensor) -> None:
        """For the parameters that the loss depends on."""
        for parameter in self.states:
            parameter.grad = None
        torch.autograd.backward(loss)
        reached = [(p, p.grad, *state) for p, state in self.states.items() if p.grad is not None]
        parameters, gradients, firsts, seconds, steps = map(list, zip(*reached, strict=True))
        with torch.no_grad():
            adam(
                *(parameters, gradients, firsts, seconds, [], steps),
                lr=self.lr,
                beta1=ADAM_BETAS[0],
                beta2=ADAM_BETAS[1],
                eps=ADAM_EPSILON,
                fused=self._is_fused,
                weight_decay=0,
                amsgrad=False,
                maximize=False,
            )
