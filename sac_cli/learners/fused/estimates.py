"""What an update computes from its networks: sampled actions, Q values and soft values.

Each holds its results' memory, and the steps that fill it.
"""

from sac_cli.learners.fused import categorical, heads
from sac_cli.learners.fused.network import Network, Pass
from sac_cli.learners.fused.plan import Step, bind
from sac_cli.learners.fused.products import zeros
from sac_cli.state import Array


class Sample:
    """An action and its log-density, from the policy's network and standard normal noise."""

    def __init__(
        self, policy: Network, observation: Array, noise: Array, reuse: Pass | None = None
    ) -> None:
        self.noise, self.network = noise, Pass(policy, observation, reuse=reuse)
        self.action, self.log_prob = zeros(*noise.shape), zeros(1, len(noise))[0]
        squash = bind(heads.sample, self.network.output, noise, self.action, self.log_prob)
        self.forward = [*self.network.forward, squash]


class Scalar:
    """The value of a network that gives it as its one output."""

    def __init__(self, network: Pass) -> None:
        self.network, self.value, self.d_value = network, network.output, network.d_output
        self.forward, self.backward_to_action = network.forward, network.backward_to_action

    def loss(self, target: Array, report: Array) -> list[Step]:
        """Forward to ½ mean (value − target)², and to its gradient at the network's output."""
        return [*self.forward, bind(heads.squared_error, self.value, target, self.d_value, report)]


class Categorical:
    """The value of a network that gives a logit for each atom: the mean of that distribution."""

    def __init__(self, network: Pass, atoms: Array) -> None:
        batch, logits, d_logits = len(network.inputs), network.output, network.d_output
        self.network, self.value, self.d_value = network, zeros(batch, 1), zeros(batch, 1)
        self.p, log_total = zeros(*logits.shape), zeros(1, batch)[0]
        self._belief = logits, self.p, log_total, self.value
        self.forward = [
            *network.forward,
            bind(categorical.softmax, logits, atoms, self.p, log_total, self.value),
        ]
        self.backward_to_action = [
            bind(categorical.softmax_backward, self.p, atoms, self.value, self.d_value, d_logits),
            *network.backward_to_action,
        ]

    def loss(self, target: Array, report: Array) -> list[Step]:
        """Forward to the cross-entropy, and to its gradient at the network's output."""
        d_logits = self.network.d_output
        entropy = bind(categorical.cross_entropy, *self._belief, target, d_logits, report)
        return [*self.forward, entropy]


def q_of(critic: Pass, atoms: Array | None) -> Scalar | Categorical:
    return Scalar(critic) if atoms is None else Categorical(critic, atoms)


class SoftValue:
    """min Q(s, ã) − α log π(ã|s) for a sampled action, and the policy's gradients from it."""

    def __init__(
        self,
        sample: Sample,
        critics: list[Network],
        atoms: Array | None,
        alpha: Array,
        reuse: Pass | None = None,
    ) -> None:
        self._sample, self._atoms, self._alpha = sample, atoms, alpha
        batch, actions = sample.action.shape
        inputs, self.value = zeros(batch, critics[0].widths[0]), zeros(batch, 1)
        q1, q2 = self._q = [q_of(Pass(c, inputs, actions, reuse), atoms) for c in critics]
        self.forward = [
            *sample.forward,
            bind(heads.join, sample.network.inputs, sample.action, inputs),
            *q1.forward,
            *q2.forward,
            bind(heads.soft_value, q1.value, q2.value, sample.log_prob, alpha, self.value),
        ]

    def distribution(self) -> tuple[list[Step], Array, Array]:
        """From categorical critics: the steps forward to it, its values and their probabilities."""
        q1, q2 = self._q
        assert isinstance(q1, Categorical) and isinstance(q2, Categorical)
        values, p = zeros(*q1.p.shape), zeros(*q1.p.shape)
        given = q1.p, q2.p, q1.value, q2.value, self._atoms, self._sample.log_prob, self._alpha
        return [*self.forward, bind(categorical.soft_value, *given, values, p)], values, p

    def maximise(self, report: Array) -> list[Step]:
        sample, policy, (q1, q2) = self._sample, self._sample.network, self._q
        q, d_q = (q1.value, q2.value), (q1.d_value, q2.d_value)
        sampled = policy.output, sample.noise, sample.action
        d_action = q1.network.d_action, q2.network.d_action
        return [
            bind(heads.policy_loss, *q, self.value, sample.log_prob, *d_q, report),
            *q1.backward_to_action,
            *q2.backward_to_action,
            bind(heads.sample_backward, *sampled, *d_action, self._alpha, policy.d_output),
            *policy.backward_to_weights,
        ]
