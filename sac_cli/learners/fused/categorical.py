"""The twin of the categorical head in `torch/categorical.py`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sac_cli.jit.plan import Plan
from sac_cli.learners.fused.kernels import categorical
from sac_cli.learners.fused.kernels.products import zeros
from sac_cli.learners.fused.network import ForwardPass
from sac_cli.learners.fused.policy_heads import Sample
from sac_cli.state import Array

Distribution = tuple[Array, Array]  # Values, and their probabilities.


class _Mean:
    """Q as the mean of a critic's distribution."""

    def __init__(self, plan: Plan, logits: ForwardPass, atoms: Array) -> None:
        self._logits, self._atoms, batch = logits, atoms, len(logits.output)
        self.output, self.d_output = zeros(batch, 1), zeros(batch, 1)
        self.p, self.log_total = zeros(batch, len(atoms)), zeros(1, batch)[0]
        plan.call(categorical.softmax, logits.output, atoms, self.p, self.log_total, self.output)

    def backward_to_action(self, plan: Plan, actions: int) -> Array:
        given = self.p, self._atoms, self.output, self.d_output
        plan.call(categorical.softmax_backward, *given, self._logits.d_output)
        return self._logits.backward_to_action(plan, actions)


@dataclass
class CategoricalHead:
    atoms: Array
    tail_bins: int

    def q(self, plan: Plan, outputs: ForwardPass) -> _Mean:
        return _Mean(plan, outputs, self.atoms)

    def soft_value(
        self, plan: Plan, q: Sequence[Sequence[_Mean]], sample: Sample, alpha: Array
    ) -> Distribution:
        values, candidates = zeros(*q[0][0].p.shape), [zeros(*q1.p.shape) for q1, _ in q]
        for (q1, q2), p in zip(q, candidates, strict=True):
            given = q1.p, q2.p, q1.output, q2.output, self.atoms, sample.log_prob, alpha
            plan.call(categorical.soft_value, *given, values, p)
        return values, sample.expect(plan, candidates)

    def certain(self, value: Array) -> Distribution:
        return value, np.ones_like(value)

    def q_target(
        self, plan: Plan, reward: Array, scale: float, discount: Array, next_value: Distribution
    ) -> Array:
        target = zeros(len(reward), len(self.atoms))
        bins = self.atoms, self.tail_bins
        plan.call(categorical.q_target, reward, scale, discount, *next_value, *bins, target)
        return target

    def q_loss(self, plan: Plan, outputs: ForwardPass, target: Array, report: Array) -> None:
        q = self.q(plan, outputs)
        given = outputs.output, q.p, q.log_total, q.output, target
        plan.call(categorical.cross_entropy, *given, outputs.d_output, report)
