"""The twins of the heads in `torch/policy_heads.py`. A sample is of one pass of the policy."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sac_cli.agent.spec import averaged, compared
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.jit.plan import Plan
from sac_cli.learners.fused.equations import Q
from sac_cli.learners.fused.kernels import choices, heads
from sac_cli.learners.fused.kernels.products import zeros
from sac_cli.learners.fused.network import ForwardPass
from sac_cli.state import Array


class Sample:
    """Of a squashed Gaussian."""

    averaged = 1  # So many of the first candidates make up a state's value.

    def __init__(
        self,
        space: ActionSpec,
        plan: Plan,
        policy: ForwardPass,
        noise: Array,
        observation: Array,
        compare: bool = False,
    ) -> None:
        self._size, self._policy, self._noise = space.continuous, policy, noise
        self.action, self.log_prob = zeros(*noise.shape), zeros(1, len(noise))[0]
        self.entropy_masked = np.zeros(1, np.float32)
        plan.call(heads.sample, self._size, policy.output, noise, self.action, self.log_prob)

    def others(self, plan: Plan, inputs: Array) -> Iterator[None]:
        """Turns a critic's inputs from the drawn action into each further candidate in turn."""
        yield from ()

    def goes_back(self, candidate: int) -> bool:
        return self._size > 0 and candidate < self.averaged

    def expect(self, plan: Plan, values: Sequence[Array]) -> Array:
        return values[0]

    def backward(
        self, plan: Plan, q: Sequence[Sequence[Q]], values: Sequence[Array], alpha: Array
    ) -> None:
        """To the policy's output, from each candidate's critics and soft value."""
        if self._size:
            d_action = [
                self.expect(
                    plan, [each.backward_to_action(plan, self.action.shape[1]) for each in critic]
                )
                for critic in zip(*q[: self.averaged], strict=True)
            ]
            given = self._policy.output, self._noise, self.action, *d_action, alpha
            plan.call(heads.sample_backward, self._size, *given, self._policy.d_output)


class ChoiceSample(Sample):
    """Of discrete choices, and of a squashed Gaussian for any continuous entries."""

    def __init__(
        self,
        space: ActionSpec,
        plan: Plan,
        policy: ForwardPass,
        noise: Array,
        observation: Array,
        compare: bool = False,
    ) -> None:
        super().__init__(space, plan, policy, noise, observation)
        ranks, self.averaged = (compared if compare else averaged)(space), averaged(space)[0]
        firsts, self._choices = np.cumsum([0, *ranks[:-1]]), space.choices
        starts = [branch.start for branch in space.branches]
        self._branches = np.column_stack([starts, space.counts, ranks, firsts]).astype(np.int64)
        # For each further candidate, the column of the choice that it replaces, and its own.
        self._others = [(f, f + r) for f, n in zip(firsts, ranks, strict=True) for r in range(1, n)]
        self._ranked = np.zeros((len(noise), sum(ranks)), np.int64)
        self._log_shares = zeros(*self._ranked.shape)
        given = self._branches, policy.output, noise, observation, zeros(2, space.choices)
        into = self._ranked, self._log_shares, self.log_prob, self.entropy_masked
        plan.call(choices.rank, *given, *into)
        plan.call(choices.choose, self._branches, self._ranked, space.choices, self.action)

    def others(self, plan: Plan, inputs: Array) -> Iterator[None]:
        for drawn, other in self._others:
            plan.call(choices.replace, self._ranked, drawn, other, self._choices, inputs)
            yield
            plan.call(choices.replace, self._ranked, other, drawn, self._choices, inputs)

    def expect(self, plan: Plan, values: Sequence[Array]) -> Array:
        if self.averaged == 1:
            return values[0]
        total = zeros(*values[0].shape)
        for candidate, each in enumerate(values[: self.averaged]):
            plan.call(choices.add_share, self._log_shares, candidate, each, total)
        return total

    def backward(
        self, plan: Plan, q: Sequence[Sequence[Q]], values: Sequence[Array], alpha: Array
    ) -> None:
        super().backward(plan, q, values, alpha)
        advantages = zeros(*self._ranked.shape)
        for (_, column), value in zip(self._others, values[1:], strict=True):
            plan.call(choices.advantage, value, values[0], column, advantages)
        given = self._branches, self._ranked, self._log_shares, advantages, alpha, 2 * self._size
        plan.call(choices.backward, *given, self._policy.d_output)


PolicyHead = Callable[..., Sample]  # One of those two, with its space given.
