"""The twins of the parts in `torch/parts.py`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sac_cli.jit.plan import Plan
from sac_cli.learners.contract import Statistics
from sac_cli.learners.fused import equations
from sac_cli.learners.fused.equations import Q
from sac_cli.learners.fused.kernels import heads
from sac_cli.learners.fused.kernels.products import zeros
from sac_cli.learners.fused.network import Adam, ForwardPass, Network, Parameters, Workspace
from sac_cli.learners.fused.policy_heads import PolicyHead, Sample
from sac_cli.state import Array


class CriticHead(Protocol):
    def q(self, plan: Plan, outputs: ForwardPass) -> Q: ...

    def soft_value(self, plan: Plan, q: Sequence[Any], sample: Sample, alpha: Array) -> Any:
        """`q` has both critics' for each candidate."""

    def certain(self, value: Array) -> Any: ...

    def q_target(
        self, plan: Plan, reward: Array, scale: float, discount: Array, next_value: Any
    ) -> Array: ...

    def q_loss(self, plan: Plan, outputs: ForwardPass, target: Array, report: Array) -> None: ...


class ScalarHead:
    q_loss = staticmethod(equations.squared_error)

    def q(self, plan: Plan, outputs: ForwardPass) -> Q:
        return outputs

    def soft_value(
        self, plan: Plan, q: Sequence[Sequence[Q]], sample: Sample, alpha: Array
    ) -> Array:
        values = [equations.soft_value(plan, each, sample.log_prob, alpha) for each in q]
        return sample.expect(plan, values)

    def certain(self, value: Array) -> Array:
        return value

    def q_target(
        self, plan: Plan, reward: Array, scale: float, discount: Array, next_value: Array
    ) -> Array:
        target = zeros(len(reward), 1)
        plan.call(heads.q_target, reward, scale, discount, next_value, target)
        return target


@dataclass
class TargetV:
    trained: list[Network]
    targets: list[Network]
    head: CriticHead

    @property
    def learned(self) -> list[Network]:
        return self.trained

    def estimate(
        self,
        plan: Plan,
        inputs: Array,
        observation: Array,
        noise: Array,
        alpha: Array,
        work: Workspace,
    ) -> tuple[Any, Array]:
        value = self.targets[0].as_batch(plan.section("q_target"), observation, work).output
        return self.head.certain(value), inputs[: len(observation)]

    def value_loss(
        self, plan: Plan, observation: Array, soft_value: Array, report: Array, work: Workspace
    ) -> None:
        value = self.trained[0].as_batch(plan, observation, work)
        equations.squared_error(plan, value, soft_value, report)
        value.backward_to_weights(plan)


@dataclass
class TargetQ:
    trained: list[Network]
    targets: list[Network]
    head: CriticHead
    policy: Network
    policy_head: PolicyHead
    learned = ()  # It has no network of its own to train.

    def estimate(
        self,
        plan: Plan,
        inputs: Array,
        observation: Array,
        noise: Array,
        alpha: Array,
        work: Workspace,
    ) -> tuple[Any, Array]:
        """The second half of the critics' `inputs` is for those at the next state."""
        sample = self.policy_head(plan, self.policy(plan, observation, work), noise, observation)
        rows = slice(len(observation), None)
        equations.join(plan, observation, sample.action, inputs[rows])
        plan.section("q_target")
        q = [[self.head.q(plan, net.as_batch(plan, inputs, work, rows)) for net in self.targets]]
        if sample.averaged > 1:  # In a copy, since the critics may be reading theirs.
            other = equations.join(plan, observation, sample.action, zeros(*inputs[rows].shape))
            for _ in sample.others(plan, other):
                passes = (net.as_last_batch(plan, other, work) for net in self.targets)
                q.append([self.head.q(plan, each) for each in passes])
        return self.head.soft_value(plan, q, sample, alpha), inputs

    def value_loss(self, *_: object) -> None:
        pass


@dataclass
class FixedTemperature:
    value: float
    learned = ()

    def alpha(self, plan: Plan) -> Array:
        return np.array([self.value], np.float32)

    def alpha_loss(self, *_: object) -> None:
        pass


@dataclass
class LearnedTemperature:
    log_alpha: Parameters
    target_entropy: float
    choice_entropy: float

    @property
    def learned(self) -> list[Parameters]:
        return [self.log_alpha]

    def alpha(self, plan: Plan) -> Array:
        alpha = np.zeros(1, np.float32)
        plan.call(heads.exponential, self.log_alpha.memory, alpha)
        return alpha

    def alpha_loss(self, plan: Plan, entropy: Array, sample: Sample, report: Array) -> None:
        target = self.target_entropy, self.choice_entropy, sample.entropy_masked
        plan.call(heads.alpha_loss, self.log_alpha.memory, entropy, *target, report)


@dataclass
class Acting:
    network: Network
    tau: float | None

    def follow(self, plan: Plan, policy: Network) -> None:
        if self.tau:
            self.network.follow(plan, policy, self.tau)


@dataclass
class Agent:
    policy: Network
    policy_head: PolicyHead
    critics: list[Network]
    critic_head: CriticHead
    next_value: TargetV | TargetQ
    temperature: FixedTemperature | LearnedTemperature
    acting: Acting
    critics_adam: Adam
    adam: Adam  # Of the rest, which may take fewer steps.
    reward_scale: float
    tau: float


class Report:
    """Where each loss leaves its value and one more figure, and their sum as `Statistics`."""

    def __init__(self) -> None:
        self._rows = zeros(5, 2)
        *self.q_losses, self.policy_loss, self.value_loss, self.alpha_loss = self._rows
        self.entropy = self.policy_loss[1:]
        self.latest, self.totals = np.zeros((2, len(Statistics._fields)))

    def restore(self, latest: Statistics) -> None:
        self.latest[:], self.policy_loss[:] = latest, (latest.policy_loss, latest.entropy)
        self.value_loss[0], self.alpha_loss[0] = latest.value_loss, latest.alpha_loss

    def add_up(self, plan: Plan, alpha: Array) -> None:
        plan.call(heads.statistics, self._rows, alpha, self.latest, self.totals)
