"""From a batch's rows to what the policy and the critics take."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sac_cli.agent.convolutions import convolutions
from sac_cli.agent.layout import Camera
from sac_cli.agent.own_encoder import OwnEncoder
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import NORM_EPSILON, OWN_ENCODER, layers_of
from sac_cli.learners.torch.networks import Stored
from sac_cli.state import Weights


class Seen(NamedTuple):
    policy: Tensor
    critics: Tensor
    mask: Tensor


class _Convolutions(nn.Module):
    def __init__(self, network: str, camera: Camera, weights: Weights) -> None:
        super().__init__()
        self.network, self.camera = network, camera
        self._strides = [layer.stride for layer in convolutions(camera.shape)[0]]
        self.weights, self.biases = (
            nn.ParameterList(map(torch.tensor, each))
            for each in zip(*layers_of(weights, network), strict=True)
        )

    def forward(self, rows: Tensor) -> Tensor:
        x = rows[:, self.camera.columns].view(-1, *self.camera.shape)
        x = x.contiguous(memory_format=torch.channels_last)  # Convolutions are faster so.
        (first, *weights, top), (bias, *biases, top_bias) = self.weights, self.biases
        # Pixels count as x / 255 − ½. That is done to the first weights, which are fewer.
        layers = [
            (first / 255, bias - first.sum(dim=(1, 2, 3)) / 2),
            *zip(weights, biases, strict=True),
        ]
        for (weight, bias), stride in zip(layers, self._strides, strict=True):
            x = functional.conv2d(x, weight, bias, stride).relu_()
        top = top.unflatten(1, x.shape[1:]).permute(0, 2, 3, 1)
        x = functional.linear(x.permute(0, 2, 3, 1).flatten(1), top.flatten(1), top_bias)
        return functional.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON).tanh()


class Encoder(nn.Module):
    """The critics' loss trains it, as in DrQ. So does the policy's if the critics see more, since
    they may then have no use for what the policy needs."""

    def __init__(
        self, spec: AgentSpec, weights: Weights, own: OwnEncoder | None, prefix: str = ""
    ) -> None:
        super().__init__()
        self._layout, self._prefix = spec.layout, prefix
        self._is_asymmetric = spec.spaces != spec.spaces.deployed()
        self.own = own.loaded(weights, prefix + OWN_ENCODER, spec.layout).eval() if own else None
        self._cameras = [_Convolutions(prefix + n, c, weights) for n, c in spec.cameras.items()]
        self._registered = nn.ModuleList(self._cameras)

    def forward(self, rows: Tensor) -> Seen:
        layout = self._layout
        if layout.size == layout.policy_width and not self.own:
            return Seen(rows, rows, rows[:, layout.mask])
        policy = [self.own(rows) if self.own else rows[:, : layout.policy_width]]
        critics = [*policy, rows[:, layout.policy_width : layout.critic_width]]
        for network in self._cameras:
            critics.append(network(rows))
            policy += critics[-1:] * (not network.camera.part.critic_only)
        shown = torch.cat(policy, dim=1)
        shown = shown if self._is_asymmetric else shown.detach()
        return Seen(shown, torch.cat(critics, dim=1), rows[:, layout.mask])

    @contextmanager
    def learning(self, update: int) -> Iterator[None]:
        """Dropout in the user's encoder draws by the update's number, so a resume is exact."""
        if self.own is None:
            yield
            return
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(update)
            self.own.train()
            yield
            self.own.eval()

    def follow(self, trained: "Encoder", tau: float) -> None:
        for (_, ours, _), (_, theirs, _) in zip(self.stored(), trained.stored(), strict=True):
            ours.copy_(ours.lerp(theirs, tau) if ours.is_floating_point() else theirs)

    def stored(self) -> Iterator[Stored]:
        """A lone number is stored as a row of one."""
        for name, tensor in (self.own.tensors() if self.own else {}).items():
            yield Stored(f"{self._prefix}{OWN_ENCODER}.{name}", tensor, torch.atleast_1d)
        for each in self._cameras:
            for index, (weight, bias) in enumerate(zip(each.weights, each.biases, strict=True)):
                yield Stored(f"{each.network}.{index}.weight", weight)
                yield Stored(f"{each.network}.{index}.bias", bias)
