"""Multi-layer perceptrons in torch, stacked so that twin critics cost one product a layer."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sac_cli.agent.spec import Torso
from sac_cli.agent.weights import MOMENTS_RATE, NORM_EPSILON, layers_of
from sac_cli.learners.contract import Moments
from sac_cli.state import Weights


class BatchNorm(nn.Module):
    """Of one stacked layer. The layer's bias comes after it, as the offset."""

    def __init__(self, layers: Sequence[str], weights: Weights) -> None:
        super().__init__()
        self.gain, self.mean, self.variance = (
            nn.Parameter(torch.tensor(np.stack([weights[f"{name}.{kind}"] for name in layers])))
            for kind in ("gain", "mean", "variance")
        )
        self.mean.requires_grad = self.variance.requires_grad = False

    def forward(self, z: Tensor, moments: Moments, frozen: bool) -> Tensor:
        if moments == "batch":
            self._latest = torch.var_mean(z, dim=1, correction=0)
        variance, mean = (self.variance, self.mean) if moments == "running" else self._latest
        factor = (self.gain.detach() if frozen else self.gain) / (variance + NORM_EPSILON).sqrt()
        return (z - mean[:, None]) * factor[:, None]

    def remember(self) -> None:
        for running, latest in zip((self.variance, self.mean), self._latest, strict=True):
            running.lerp_(latest, MOMENTS_RATE)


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
        normalised = range(len(torso.hidden) * torso.batch_norm)
        self.norms = [BatchNorm([f"{name}.{i}" for name in names], weights) for i in normalised]
        self._norms = nn.ModuleList(self.norms)

    def forward(self, x: Tensor, frozen: bool = False) -> Tensor:
        """From (..., features) to (networks, ..., outputs), each row on its own.

        With `frozen`, gradients reach the inputs but not these networks' parameters.
        """
        return self._apply_to(x, "running", frozen)

    def as_batch(self, x: Tensor, beside: Tensor | None = None) -> Tensor:
        """Batch normalisation takes its moments from these rows, and from any `beside` them."""
        rows = torch.cat([x, beside]) if self.norms and beside is not None else x
        return self._apply_to(rows, "batch")[:, : len(x)]

    def as_last_batch(self, x: Tensor) -> Tensor:
        """With the moments that `as_batch` took."""
        return self._apply_to(x, "latest")

    def _apply_to(self, x: Tensor, moments: Moments, frozen: bool = False) -> Tensor:
        rows, x = x.shape[:-1], x.flatten(end_dim=-2).expand(len(self.names), -1, -1)
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if frozen:
                weight, bias = weight.detach(), bias.detach()
            if index and self.layer_norm:
                x = nn.functional.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)
            x = self.activation(x) if index else x
            if index < len(self.norms):
                x = self.norms[index](x @ weight.mT, moments, frozen) + bias.unsqueeze(1)
            else:
                x = torch.baddbmm(bias.unsqueeze(1), x, weight.mT)
        return torch.unflatten(x, 1, rows)

    def settle(self) -> None:
        """After each step. Normalised units ignore their weights' length, but Adam does not."""
        for norm, weight in zip(self.norms, self.weights, strict=False):
            norm.remember()
            weight.copy_(nn.functional.normalize(weight, dim=-1))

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
            for index, norm in enumerate(self.norms):
                for kind, parameter in norm.named_parameters():
                    yield f"{name}.{index}.{kind}", parameter, member
