"""SAC's equations as kernel calls: each adds its call to the plan, and gives its result's memory.

docs/fused.md derives the gradients. `d_x` is the gradient of the loss with respect to x.
"""

from collections.abc import Sequence
from typing import Protocol

from sac_cli.jit.plan import Plan
from sac_cli.learners.fused.kernels import heads
from sac_cli.learners.fused.kernels.products import zeros
from sac_cli.learners.fused.network import ForwardPass
from sac_cli.state import Array


class Q(Protocol):
    """A critic's Q values, of shape (batch, 1), and the way back from their gradient."""

    output: Array
    d_output: Array

    def backward_to_action(self, plan: Plan, actions: int) -> Array: ...


def join(plan: Plan, observation: Array, action: Array, into: Array) -> Array:
    plan.call(heads.join, observation, action, into)
    return into


def soft_value(plan: Plan, q: Sequence[Q], log_prob: Array, alpha: Array) -> Array:
    value = zeros(len(log_prob), 1)
    plan.call(heads.soft_value, q[0].output, q[1].output, log_prob, alpha, value)
    return value


def policy_loss(plan: Plan, q: Sequence[Q], value: Array, log_prob: Array, report: Array) -> None:
    given = q[0].output, q[1].output, value, log_prob
    plan.call(heads.policy_loss, *given, q[0].d_output, q[1].d_output, report)


def squared_error(plan: Plan, outputs: ForwardPass, target: Array, report: Array) -> None:
    plan.call(heads.squared_error, outputs.output, target, outputs.d_output, report)
