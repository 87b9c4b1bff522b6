"""One update, composed as the torch learner's is, from compiled layers with written-out gradients.

All memory is allocated once, so the update is laid out once too, as lists of kernel calls.

Every gradient is taken at the same parameters, so the update's two halves, evaluating and
improving, share nothing that they write. Two threads take one each and get the same result.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sac_cli.agent.weights import CRITICS, LOG_ALPHA, followed_networks, slow
from sac_cli.config import Config
from sac_cli.learners.contract import Batch, Statistics
from sac_cli.learners.fused import heads
from sac_cli.learners.fused.network import Network, Pass
from sac_cli.learners.fused.optimiser import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, VALUE, adam_step
from sac_cli.learners.fused.plan import Plan, Step, bind
from sac_cli.learners.fused.products import strip_for, zeros
from sac_cli.state import Array, State, Weights

_SAVED = {"weights": VALUE, "first_moment": FIRST_MOMENT, "second_moment": SECOND_MOMENT}

# The rows of the report, in which the heads leave a loss and one more figure.
_Q1, _Q2, _POLICY, _VALUE, _ALPHA = range(5)


class Sample:
    """An action and its log-density, from the policy's network and standard normal noise."""

    def __init__(
        self, policy: Network, observation: Array, noise: Array, reuse: Pass | None = None
    ) -> None:
        self.noise, self.network = noise, Pass(policy, observation, reuse=reuse)
        self.action, self.log_prob = zeros(*noise.shape), zeros(1, len(noise))[0]
        squash = bind(heads.sample, self.network.output, noise, self.action, self.log_prob)
        self.forward = [*self.network.forward, squash]


class SoftValue:
    """min Q(s, ã) − α log π(ã|s) for a sampled action, and the policy's gradients from it."""

    def __init__(
        self, sample: Sample, critics: list[Network], alpha: Array, reuse: Pass | None = None
    ) -> None:
        self._sample, self._alpha = sample, alpha
        batch, actions = sample.action.shape
        inputs, self.value = zeros(batch, critics[0].widths[0]), zeros(batch, 1)
        q1, q2 = self._critics = [Pass(critic, inputs, actions, reuse) for critic in critics]
        self.forward = [
            *sample.forward,
            bind(heads.join, sample.network.inputs, sample.action, inputs),
            *q1.forward,
            *q2.forward,
            bind(heads.soft_value, q1.output, q2.output, sample.log_prob, alpha, self.value),
        ]

    def maximise(self, report: Array) -> list[Step]:
        sample, policy, (q1, q2) = self._sample, self._sample.network, self._critics
        q, d_q = (q1.output, q2.output), (q1.d_output, q2.d_output)
        sampled, d_action = (policy.output, sample.noise, sample.action), (q1.d_action, q2.d_action)
        return [
            bind(heads.policy_loss, *q, self.value, sample.log_prob, *d_q, report),
            *q1.backward_to_action,
            *q2.backward_to_action,
            bind(heads.sample_backward, *sampled, *d_action, self._alpha, policy.d_output),
            *policy.backward_to_weights,
        ]


def squared_error(network: Pass, target: Array, report: Array) -> list[Step]:
    """Forward to ½ mean (output − target)², and to its gradient at the output."""
    error = bind(heads.squared_error, network.output, target, network.d_output, report)
    return [*network.forward, error]


class FusedLearner:
    def __init__(self, config: Config, weights: Weights, action_size: int) -> None:
        self.config = config
        size, strip = config.batch_size, strip_for(max(config.networks.hidden))
        self.noise_shape = (1 if config.has_value_network else 2, size, action_size)
        self.updates = 0

        self.policy = Network("policy", weights, strip)
        self.critics = [Network(name, weights, strip) for name in CRITICS]
        self.value = Network("value", weights, strip) if config.has_value_network else None
        self.slow = [Network(slow(name), weights, strip) for name in followed_networks(config)]
        self.log_alpha = zeros(4, 1)
        self._alpha = np.array([config.alpha.value], np.float32)

        inputs = self.policy.widths[0]
        self._batch = Batch.zeros(size, inputs, action_size)
        self._noise = np.zeros(self.noise_shape, np.float32)
        self._report, self._step_number = zeros(5, 2), np.zeros(1)
        copies = config.env.num
        self._acting = Sample(self.policy, zeros(copies, inputs), zeros(copies, action_size))

        others = [self.policy] if self.value is None else [self.policy, self.value]
        self._stages = [(Plan(first), Plan(second)) for first, second in self._schedule(others)]
        followed = zip(self.slow, self.critics if self.value is None else [self.value], strict=True)
        self._move_slow = Plan([copy.follow(network, config.tau) for copy, network in followed])
        self._read_alpha = Plan([bind(heads.exponential, self.log_alpha, self._alpha)])
        self._act = Plan(self._acting.forward)
        self._helper = ThreadPoolExecutor(1) if config.threads > 1 else None

        self._trained = others + self.critics
        self._views = {name: view for network in self._trained for name, view in network.views()}
        if config.alpha.learned:
            self._views[LOG_ALPHA] = self.log_alpha
        self._slow_views = {name: view for network in self.slow for name, view in network.views()}
        self.load_state({"weights": weights, "updates": 0})

    def _schedule(self, others: list[Network]) -> list[tuple[list[Step], list[Step]]]:
        """Two stages, each of two lists that may run side by side."""
        # Without V, evaluating is the longer half, so two threads share its backward passes.
        share = self.config.threads > 1 and self.value is None
        (forward1, back1), (forward2, back2) = self._evaluate(overlapping=share)
        adam1, adam2 = self._adam(self.critics[:1]), self._adam(self.critics[1:])
        rest = self._adam(others)
        if self.config.alpha.learned:
            rest.append(bind(adam_step, self.log_alpha, self.config.lr, self._step_number))
        if share:
            return [(forward1 + forward2, self._improve()), (back1 + adam1, back2 + adam2 + rest)]
        return [(forward1 + back1 + forward2 + back2, self._improve()), (adam1 + adam2, rest)]

    def _evaluate(self, overlapping: bool) -> list[tuple[list[Step], list[Step]]]:
        """Each critic's forward and backward steps, toward the soft Bellman backup."""
        observation, action, reward, discount, next_observation = self._batch
        inputs, target = zeros(len(reward), self.critics[0].widths[0]), zeros(len(reward), 1)
        q1 = Pass(self.critics[0], inputs)
        q2 = Pass(self.critics[1], inputs, reuse=None if overlapping else q1)
        if self.value is None:
            sample = Sample(self.policy, next_observation, self._noise[1], reuse=q1)
            soft_value = SoftValue(sample, self.slow, self._alpha, reuse=q1)
            steps, next_value = soft_value.forward, soft_value.value
        else:
            slow_value = Pass(self.slow[0], next_observation, reuse=q1)
            steps, next_value = slow_value.forward, slow_value.output
        steps = [
            *steps,
            bind(heads.q_target, reward, self.config.reward_scale, discount, next_value, target),
            bind(heads.join, observation, action, inputs),
        ]
        return [
            (steps + squared_error(q1, target, self._report[_Q1]), q1.backward_to_weights),
            (squared_error(q2, target, self._report[_Q2]), q2.backward_to_weights),
        ]

    def _improve(self) -> list[Step]:
        """The policy's gradients, toward exp(Q/α), and from the same actions V's and α's."""
        observation, report = self._batch.observation, self._report
        sample = Sample(self.policy, observation, self._noise[0])
        soft_value = SoftValue(sample, self.critics, self._alpha)
        steps = soft_value.forward + soft_value.maximise(report[_POLICY])
        if self.value is not None:
            value = Pass(self.value, observation, reuse=sample.network)
            steps += squared_error(value, soft_value.value, report[_VALUE])
            steps += value.backward_to_weights
        if self.config.alpha.learned:
            entropy, target = report[_POLICY, 1:], self.config.alpha.target(self.noise_shape[2])
            steps.append(bind(heads.alpha_loss, self.log_alpha, entropy, target, report[_ALPHA]))
        return steps

    def _adam(self, networks: list[Network]) -> list[Step]:
        return [s for network in networks for s in network.adam(self.config.lr, self._step_number)]

    def update(self, batch: Batch, noise: Array) -> None:
        for ours, given in zip(self._batch, batch, strict=True):
            ours[...] = given
        self._noise[...] = noise
        self._step_number[0] = self.updates = self.updates + 1
        if self.config.alpha.learned:
            self._read_alpha()
        for first, second in self._stages:
            if self._helper is None:
                first()
                second()
            else:
                pending = self._helper.submit(first)
                second()
                pending.result()
        if self.updates % self.config.target_interval == 0:
            self._move_slow()

    def act(self, observations: Array, noise: Array) -> Array:
        sample = self._acting
        sample.network.inputs[...], sample.noise[...] = observations, noise
        self._act()
        return sample.action.copy()

    def statistics(self) -> Statistics:
        (loss1, q1), (loss2, q2), (policy_loss, entropy), value, alpha = self._report.tolist()
        losses = loss1 + loss2, policy_loss, value[0], alpha[0]
        return Statistics(*losses, (q1 + q2) / 2, entropy, self._alpha.item())

    def gradients(self) -> Weights:
        return self._export(GRADIENT)

    def weights(self) -> Weights:
        return self._export(VALUE)

    def state(self) -> State:
        return {name: self._export(row) for name, row in _SAVED.items()} | {"updates": self.updates}

    def load_state(self, state: State) -> None:
        self.updates = state["updates"]
        for part in _SAVED.keys() & state:
            for name, view in self._views_with(_SAVED[part]).items():
                view[_SAVED[part]] = state[part][name]
        Plan([step for network in self._trained for step in network.refresh])()

    def close(self) -> None:
        if self._helper is not None:
            self._helper.shutdown()

    def _views_with(self, row: int) -> dict[str, Array]:
        """Slow networks have only values."""
        return self._views | self._slow_views if row == VALUE else self._views

    def _export(self, row: int) -> Weights:
        return {name: view[row].copy() for name, view in self._views_with(row).items()}
