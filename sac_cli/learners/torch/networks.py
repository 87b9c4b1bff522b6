"""Multi-layer perceptrons in torch, stacked so that twin critics cost one product a layer."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sac_cli.agent.spec import Torso
from sac_cli.agent.weights import MOMENTS_RATE, NORM_EPSILON
from sac_cli.learners.contract import Moments
from sac_cli.state import Weights

# In place, since a new tensor would push the weights out of the cache.
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "elu": functional.elu_,
    "silu": functional.silu,
}


class Stored(NamedTuple):
    """Where a checkpoint's weight is: `view` finds it in the tensor, or in any of that shape."""

    name: str
    tensor: Tensor
    view: Callable[[Tensor], Tensor] = lambda whole: whole


class Layer(NamedTuple):
    """With batch normalisation the bias comes after it, as the offset."""

    weight: Tensor  # (networks, outputs, inputs)
    bias: Tensor  # (networks, outputs, 1), as are the rest.
    gain: Tensor | None = None
    mean: Tensor | None = None
    variance: Tensor | None = None


class Networks:
    """One or more networks of the same shape, applied to the same input."""

    def __init__(
        self,
        names: Sequence[str],
        weights: Weights,
        torso: Torso,
        device: torch.device,
        trained: bool,
    ) -> None:
        self._torso, self.stored = torso, list[Stored]()
        self._layers, self._frozen = list[Layer](), list[Layer]()
        for index in range(len(torso.hidden) + 1):
            tensors = {}
            for kind in (k for k in Layer._fields if f"{names[0]}.{index}.{k}" in weights):
                keys = [f"{name}.{index}.{kind}" for name in names]
                stacked = np.atleast_3d([weights[key] for key in keys])
                tensors[kind] = tensor = torch.tensor(stacked, device=device)
                tensor.requires_grad = trained and kind not in ("mean", "variance")
                self.stored += [
                    Stored(key, tensor, partial(_member, at, kind)) for at, key in enumerate(keys)
                ]
            self._layers.append(Layer(**tensors))
            self._frozen.append(Layer(**{kind: each.detach() for kind, each in tensors.items()}))
        self._latest: dict[int, tuple[Tensor, Tensor]] = {}  # By layer: the variance and the mean.

    def __call__(self, x: Tensor, frozen: bool = False) -> Tensor:
        """From (..., features) to (networks, ..., outputs), each row on its own.

        With `frozen`, gradients reach the inputs but not these networks' parameters.
        """
        return self._apply(self._frozen if frozen else self._layers, x, "running")

    def as_batch(self, x: Tensor, beside: Tensor | None = None) -> Tensor:
        """Batch normalisation takes its moments from these rows, and from any `beside` them."""
        if beside is None or not self._torso.batch_norm:
            return self._apply(self._layers, x, "batch")
        return self._apply(self._layers, torch.cat([x, beside]), "batch")[:, : len(x)]

    def as_last_batch(self, x: Tensor) -> Tensor:
        """With the moments that `as_batch` took."""
        return self._apply(self._layers, x, "latest")

    def _apply(self, layers: list[Layer], x: Tensor, moments: Moments) -> Tensor:
        if x.ndim > 2:
            outputs = self._apply(layers, x.flatten(end_dim=-2), moments)
            return torch.unflatten(outputs, 1, x.shape[:-1])
        # With a column for each row, since BLAS is slow to make a result with few columns.
        x = x.T.expand(len(layers[0].weight), -1, -1)
        for index, layer in enumerate(layers):
            if index and self._torso.layer_norm:
                x = _layer_norm(x)
            if index:
                x = _ACTIVATIONS[self._torso.activation](x)
            x = layer.weight.bmm(x)
            if layer.gain is not None:
                x = self._normalise(x, index, layer, moments)
            x += layer.bias
        return x.mT

    def _normalise(self, z: Tensor, index: int, layer: Layer, moments: Moments) -> Tensor:
        assert layer.gain is not None and layer.mean is not None and layer.variance is not None
        if moments == "batch":
            centred = z - (mean := z.mean(dim=2, keepdim=True))
            variance = centred.square().mean(dim=2, keepdim=True)
            self._latest[index] = variance, mean
        else:
            running = layer.variance, layer.mean
            variance, mean = running if moments == "running" else self._latest[index]
            centred = z - mean
        return centred * (layer.gain * (variance + NORM_EPSILON).rsqrt())

    def settle(self) -> None:
        """After each step. Normalised units ignore their weights' length, but Adam does not."""
        for index, (variance, mean) in self._latest.items():
            layer = self._layers[index]
            assert layer.mean is not None and layer.variance is not None
            layer.variance.lerp_(variance, MOMENTS_RATE)
            layer.mean.lerp_(mean, MOMENTS_RATE)
            layer.weight.mul_((layer.weight.square().sum(dim=2, keepdim=True) + 1e-24).rsqrt())

    def follow(self, trained: "Networks", tau: float) -> None:
        """As target networks do."""
        for ours, theirs in zip(self._tensors(), trained._tensors(), strict=True):
            ours.lerp_(theirs, tau)

    def _tensors(self) -> Iterator[Tensor]:
        return (tensor for layer in self._layers for tensor in layer if tensor is not None)


def _layer_norm(x: Tensor) -> Tensor:
    centred = x - x.mean(dim=1, keepdim=True)
    return centred * (centred.square().mean(dim=1, keepdim=True) + NORM_EPSILON).rsqrt()


def _member(at: int, kind: str, stacked: Tensor) -> Tensor:
    return stacked[at] if kind == "weight" else stacked[at, :, 0]
