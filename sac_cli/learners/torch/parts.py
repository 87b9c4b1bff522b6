"""What differs between the variants of SAC: the critics' head, the next value, the temperature."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from sac_cli.learners.torch import equations
from sac_cli.learners.torch.networks import Networks


def join(observation: Tensor, action: Tensor) -> Tensor:
    return torch.cat([observation, action], dim=-1)


class CriticHead(Protocol):
    """What the critics' outputs mean. A value is whatever `q_target` takes."""

    def q(self, outputs: Tensor) -> Tensor: ...

    def soft_value(self, outputs: Tensor, log_prob: Tensor, alpha: Tensor) -> Any: ...

    def certain(self, value: Tensor) -> Any: ...

    def q_target(self, reward: Tensor, discount: Tensor, next_value: Any) -> Tensor: ...

    def q_loss(self, outputs: Tensor, target: Tensor) -> Tensor: ...


class ScalarHead:
    """The papers' critic: its one output is Q."""

    def q(self, outputs: Tensor) -> Tensor:
        return outputs[..., 0]

    def soft_value(self, outputs: Tensor, log_prob: Tensor, alpha: Tensor) -> Tensor:
        return equations.soft_value(self.q(outputs), log_prob, alpha)

    def certain(self, value: Tensor) -> Tensor:
        return value

    def q_target(self, reward: Tensor, discount: Tensor, next_value: Tensor) -> Tensor:
        return equations.q_target(reward, discount, next_value)

    def q_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return equations.q_loss(self.q(outputs), target)


@dataclass
class TargetV:
    """The first paper: V learns the soft value, and its target network gives the next state's."""

    trained: Networks
    targets: Networks
    head: CriticHead

    @property
    def learned(self) -> list[Networks]:
        return [self.trained]

    def estimate(
        self, inputs: Tensor, observation: Tensor, noise: Tensor, alpha: Tensor
    ) -> tuple[Any, None]:
        return self.head.certain(self.targets.as_batch(observation)[0, :, 0]), None

    def value_loss(self, observation: Tensor, soft_value: Tensor) -> Tensor:
        return equations.value_loss(self.trained.as_batch(observation)[0, :, 0], soft_value)


@dataclass
class TargetQ:
    """The second paper: the target critics give the soft value of a fresh action."""

    trained: Networks
    targets: Networks
    head: CriticHead
    policy: Networks
    learned = ()  # It has no network of its own to train.

    def estimate(
        self, inputs: Tensor, observation: Tensor, noise: Tensor, alpha: Tensor
    ) -> tuple[Any, Tensor]:
        """With the critics' inputs there. Those and the batch's `inputs` are normalised together:
        the policy's actions are distributed unlike the buffer's."""
        action, log_prob = equations.sample(self.policy(observation)[0], noise)
        outputs = self.targets.as_batch(next_inputs := join(observation, action), beside=inputs)
        return self.head.soft_value(outputs, log_prob, alpha), next_inputs

    def value_loss(self, observation: Tensor, soft_value: Tensor) -> Tensor:
        return soft_value.new_zeros(())


@dataclass
class FixedTemperature:
    value: Tensor

    def alpha(self) -> Tensor:
        return self.value

    def alpha_loss(self, log_prob: Tensor) -> Tensor:
        return log_prob.new_zeros(())


@dataclass
class LearnedTemperature:
    log_alpha: Tensor
    target_entropy: float

    def alpha(self) -> Tensor:
        return self.log_alpha.detach().exp().squeeze()

    def alpha_loss(self, log_prob: Tensor) -> Tensor:
        return equations.alpha_loss(self.log_alpha.squeeze(), log_prob, self.target_entropy)


@dataclass
class Acting:
    """Without a `tau`, the network is the policy itself."""

    network: Networks
    tau: float | None

    def follow(self, policy: Networks) -> None:
        if self.tau:
            self.network.follow(policy, self.tau)


@dataclass
class Agent:
    policy: Networks
    critics: Networks
    critic_head: CriticHead
    next_value: TargetV | TargetQ
    temperature: FixedTemperature | LearnedTemperature
    acting: Acting
    adam: torch.optim.Adam
    reward_scale: float
    tau: float
