"""What differs between the variants of SAC: the critics' head, the next value, the temperature."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from sac_cli.learners.torch import equations
from sac_cli.learners.torch.adam import Adam
from sac_cli.learners.torch.encoder import Encoder, Seen
from sac_cli.learners.torch.networks import Networks
from sac_cli.learners.torch.policy_heads import PolicyHead, Sample


def join(observation: Tensor, action: Tensor) -> Tensor:
    return torch.cat([observation.expand(*action.shape[:-1], -1), action], dim=-1)


class CriticHead(Protocol):
    """What the critics' outputs mean. A value is whatever `q_target` takes."""

    def q(self, outputs: Tensor) -> Tensor: ...

    def soft_value(self, outputs: Tensor, sample: Sample, alpha: Tensor) -> Any: ...

    def certain(self, value: Tensor) -> Any: ...

    def q_target(self, reward: Tensor, discount: Tensor, next_value: Any) -> Tensor: ...

    def q_loss(self, outputs: Tensor, target: Tensor) -> Tensor: ...


class ScalarHead:
    """The papers' critic: its one output is Q."""

    def q(self, outputs: Tensor) -> Tensor:
        return outputs.squeeze(-1)

    def soft_value(self, outputs: Tensor, sample: Sample, alpha: Tensor) -> Tensor:
        return sample.expect(equations.soft_value(self.q(outputs), sample.log_prob, alpha))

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
        self, inputs: Tensor, seen: Seen, noise: Tensor, alpha: Tensor
    ) -> tuple[Any, None]:
        return self.head.certain(self.targets.as_batch(seen.critics)[0, :, 0]), None

    def value_loss(self, observation: Tensor, soft_value: Tensor) -> Tensor:
        return equations.value_loss(self.trained.as_batch(observation)[0, :, 0], soft_value)


@dataclass
class TargetQ:
    """The second paper: the target critics give the soft value of a fresh action."""

    trained: Networks
    targets: Networks
    head: CriticHead
    policy: Networks
    policy_head: PolicyHead
    learned = ()  # It has no network of its own to train.

    def estimate(
        self, inputs: Tensor, seen: Seen, noise: Tensor, alpha: Tensor
    ) -> tuple[Any, Tensor]:
        """With the critics' inputs there. Those and the batch's `inputs` are normalised together:
        the policy's actions are distributed unlike the buffer's."""
        sample = self.policy_head.sample(self.policy(seen.policy)[0], noise, seen.mask)
        candidates = join(seen.critics, sample.actions)
        outputs = self.targets.as_batch(candidates[0], beside=inputs)[:, None]
        if len(candidates) > 1:
            outputs = torch.cat([outputs, self.targets.as_last_batch(candidates[1:])], dim=1)
        return self.head.soft_value(outputs, sample, alpha), candidates[0]

    def value_loss(self, observation: Tensor, soft_value: Tensor) -> Tensor:
        return soft_value.new_zeros(())


@dataclass
class FixedTemperature:
    value: Tensor

    def alpha(self) -> Tensor:
        return self.value

    def alpha_loss(self, sample: Sample) -> Tensor:
        return sample.log_prob.new_zeros(())


@dataclass
class LearnedTemperature:
    log_alpha: Tensor
    target_entropy: float
    choice_entropy: float

    def alpha(self) -> Tensor:
        return self.log_alpha.detach().exp()

    def alpha_loss(self, sample: Sample) -> Tensor:
        target = self.target_entropy - self.choice_entropy * sample.entropy_masked
        return equations.alpha_loss(self.log_alpha, sample.log_prob, target)


@dataclass
class Acting:
    """Without a `tau`, the network and the encoder are those that learn."""

    network: Networks
    encoder: Encoder
    tau: float | None

    def follow(self, policy: Networks, encoder: Encoder) -> None:
        if self.tau:
            self.network.follow(policy, self.tau)
            self.encoder.follow(encoder, self.tau)


@dataclass
class Agent:
    encoder: Encoder
    policy: Networks
    policy_head: PolicyHead
    critics: Networks
    critic_head: CriticHead
    next_value: TargetV | TargetQ
    temperature: FixedTemperature | LearnedTemperature
    acting: Acting
    adam: Adam
    reward_scale: float
    tau: float
