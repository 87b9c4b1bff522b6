"""What differs between the variants of SAC: the critics' head, the next value, the temperature."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from sac_cli.learners.torch import equations
from sac_cli.learners.torch.networks import Networks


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

    def estimate(self, observation: Tensor, noise: Tensor, alpha: Tensor) -> Any:
        return self.head.certain(self.targets(observation)[0, :, 0])

    def value_loss(self, observation: Tensor, soft_value: Tensor) -> Tensor:
        return equations.value_loss(self.trained(observation)[0, :, 0], soft_value)


@dataclass
class TargetQ:
    """The second paper: the target critics give the soft value of a fresh action."""

    trained: Networks
    targets: Networks
    head: CriticHead
    policy: Networks

    def estimate(self, observation: Tensor, noise: Tensor, alpha: Tensor) -> Any:
        action, log_prob = equations.sample(self.policy(observation)[0], noise)
        return self.head.soft_value(self.targets(observation, action), log_prob, alpha)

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
class Agent:
    policy: Networks
    critics: Networks
    critic_head: CriticHead
    next_value: TargetV | TargetQ
    temperature: FixedTemperature | LearnedTemperature
    adam: torch.optim.Adam
    reward_scale: float
    tau: float
