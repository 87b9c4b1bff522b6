"""The user's torch module ahead of the layers. It sees one observation at a time.

It is made as `Class(observation_space)`, and called with a batch that is nested as that space is.
Every leaf is float32: an image from 0 to 1 with its channels first, a discrete part one-hot.
"""

import copy
import io
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sac_cli.agent.layout import Layout
from sac_cli.agent.spec import Encoder
from sac_cli.envs.describe import encoded_space
from sac_cli.envs.faults import users_code
from sac_cli.envs.importing import definitions
from sac_cli.envs.spaces.leaves import nest
from sac_cli.envs.spaces.observations import Part
from sac_cli.errors import UsageError
from sac_cli.state import Array, Weights

_WHO = "The encoder"


def _shape(part: Part) -> tuple[int, ...]:
    if part.image:
        return part.image.shape
    return part.shape if part.kind == "box" and part.shape else (part.size,)


class _Nesting(nn.Module):
    def __init__(self, module: nn.Module, parts: tuple[Part, ...]) -> None:
        super().__init__()
        self.module, self._paths = module, [part.path for part in parts]

    def forward(self, *leaves: Tensor) -> Any:
        return self.module(nest(dict(zip(self._paths, leaves, strict=True))))


class OwnEncoder(nn.Module):
    """From rows in the layout to the features of each step, and then the actions between them."""

    def __init__(self, source: str, layout: Layout, seed: int = 0) -> None:
        super().__init__()
        self._source, self._layout = source, layout
        self._parts = layout.spaces.deployed().observation.parts
        shapes = {part.path: _shape(part) for part in self._parts}
        space = encoded_space(shapes, {part.path for part in self._parts if part.image})
        make = next(definitions(source, "networks.encoder"))
        with torch.random.fork_rng([]), users_code("while it was being made", _WHO):
            torch.default_generator.manual_seed(seed)
            self.module = make(space)
            if not isinstance(self.module, nn.Module):
                raise UsageError(f"networks.encoder={source} must give a torch.nn.Module.")
            with torch.no_grad():  # Lazy layers get their weights now.
                features = self.eval()._encode(torch.zeros(3, layout.size))
        if not isinstance(features, Tensor) or features.shape[:-1] != (3 * layout.history,):
            found = tuple(features.shape) if isinstance(features, Tensor) else type(features)
            raise UsageError(
                f"networks.encoder={source} must return a tensor of shape (batch, features), but "
                f"for a batch of {3 * layout.history} it gave {found}."
            )
        sizes = {name: values.shape for name, values in self.weights().items()}
        self.description = Encoder("own", features.shape[1], sizes)

    def forward(self, rows: Tensor) -> Tensor:
        with users_code("on a batch", _WHO):
            features = self._encode(rows)
        width = self._layout.history * features.shape[1]
        return torch.cat([features.reshape(-1, width), rows[:, self._layout.actions]], dim=1)

    def leaves(self) -> Iterator[tuple[Part, slice, tuple[int, ...]]]:
        """With an image's columns in a row, or another part's among one step's vectors."""
        cameras, start = {camera.part: camera.columns for camera in self._layout.cameras}, 0
        for part in self._parts:
            yield part, cameras.get(part) or slice(start, start := start + part.size), _shape(part)

    def _split(self, rows: Tensor) -> tuple[Tensor, ...]:
        vectors = rows[:, : self._layout.actions.start].reshape(-1, max(self._layout.vectors, 1))
        return tuple(
            (rows[:, columns] / 255 if part.image else vectors[:, columns]).reshape(-1, *shape)
            for part, columns, shape in self.leaves()
        )

    def _encode(self, rows: Tensor) -> Any:
        return _Nesting(self.module, self._parts).forward(*self._split(rows))

    def as_onnx(self, opset: int) -> bytes:
        """The user's module, from the leaves `0th`, `1th` and so on to `features`."""
        file: Any = io.BytesIO()
        names = [f"{number}th" for number in range(len(self._parts))]
        try:
            # The result is checked anyway, and a failure prints the whole graph.
            with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
                torch.onnx.export(
                    _Nesting(self.module, self._parts).eval(),
                    self._split(torch.zeros(3, self._layout.size)),
                    file,
                    input_names=names,
                    output_names=["features"],
                    dynamic_axes={name: [0] for name in (*names, "features")},
                    opset_version=opset,
                    dynamo=False,
                )
        except Exception as error:
            reason = str(error).strip().partition(". ")[0][:200]
            raise UsageError(f"The encoder has no ONNX form: {reason}. Use load_policy.") from None
        return bytes(file.getvalue())

    def tensors(self) -> dict[str, Tensor]:
        """Its parameters and buffers. One that has several names counts once."""
        return dict(self.module.named_parameters()) | dict(self.module.named_buffers())

    def weights(self) -> Weights:
        tensors = self.tensors().items()
        return {name: np.atleast_1d(t.detach().float().numpy().copy()) for name, t in tensors}

    def loaded(self, weights: Weights, network: str, layout: Layout) -> "OwnEncoder":
        """A copy with the weights of that network, for rows in that layout."""
        stored = {k: v for k, v in weights.items() if k.startswith(f"{network}.")}
        shapes = {f"{network}.{name}": shape for name, shape in self.description.shapes.items()}
        for name in shapes | stored:
            if name not in stored or stored[name].shape != shapes.get(name):
                raise UsageError(
                    f"{self._source} is not the encoder that was trained: it differs in "
                    f"{name.removeprefix(network + '.')}. Change it back, or start a new run."
                )
        twin = copy.deepcopy(self)
        twin._layout = layout
        with torch.no_grad():
            for name, tensor in twin.tensors().items():
                tensor.copy_(torch.tensor(stored[f"{network}.{name}"]).reshape(tensor.shape))
        return twin

    def run(self, rows: Array) -> Array:
        with torch.inference_mode():
            features: Array = self(torch.tensor(rows).reshape(-1, rows.shape[-1])).numpy()
        return features.reshape(*rows.shape[:-1], -1)
