"""Multi-layer perceptrons in torch, stacked so that twin critics cost one product a layer."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sac_cli.agent.spec import Torso
from sac_cli.agent.weights import LAYER_NORM_EPSILON, layers_of
from sac_cli.state import Weights


class Networks(nn.Module):
    """One or more networks of the same shape, applied to the same input."""

    def __init__(self, names: Sequence[str], weights: Weights, torso: Torso) -> None:
        super().__init__()
        self.names, self.layer_norm = tuple(names), torso.layer_norm
        self.activation = getattr(nn.functional, torso.activation)
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for members in zip(*(layers_of(weights, name) for name in names), strict=True):
            self.weights.append(torch.tensor(np.stack([weight for weight, _ in members])))
            self.biases.append(torch.tensor(np.stack([bias for _, bias in members])))

    def forward(self, *inputs: Tensor, frozen: bool = False) -> Tensor:
        """From (batch, features), joined, to (networks, batch, outputs).

        With `frozen`, gradients reach the inputs but not these networks' parameters.
        """
        x = torch.cat(inputs, dim=-1).expand(len(self.names), -1, -1)
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if frozen:
                weight, bias = weight.detach(), bias.detach()
            if index and self.layer_norm:
                x = nn.functional.layer_norm(x, x.shape[-1:], eps=LAYER_NORM_EPSILON)
            x = torch.baddbmm(bias.unsqueeze(1), self.activation(x) if index else x, weight.mT)
        return x

    def follow(self, trained: "Networks", tau: float) -> None:
        """As target networks do."""
        for ours, theirs in zip(self.parameters(), trained.parameters(), strict=True):
            ours.lerp_(theirs, tau)

    def slices(self) -> Iterator[tuple[str, Tensor, int]]:
        """Each weight's name, the stacked parameter that holds it, and its place in the stack."""
        for member, name in enumerate(self.names):
            for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
                yield f"{name}.{index}.weight", weight, member
                yield f"{name}.{index}.bias", bias, member
