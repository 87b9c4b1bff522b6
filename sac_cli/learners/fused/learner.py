"""One update, composed as the torch learner's is, from compiled layers with written-out gradients.

Every gradient is taken at the same parameters, so the update's two halves, evaluating and
improving, share nothing that they write. Two threads take one each and get the same result.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sac_cli.agent.weights import CRITICS, LOG_ALPHA, followed_networks, slow
from sac_cli.config import Config
from sac_cli.learners.contract import Batch, Statistics
from sac_cli.learners.fused import heads
from sac_cli.learners.fused.network import Network, Pass
from sac_cli.learners.fused.optimiser import (
    FIRST_MOMENT,
    GRADIENT,
    SECOND_MOMENT,
    VALUE,
    adam_step,
)
from sac_cli.learners.fused.products import strip_for, zeros
from sac_cli.state import Array, State, Weights

_SAVED = {"weights": VALUE, "first_moment": FIRST_MOMENT, "second_moment": SECOND_MOMENT}


class SoftValue:
    """min Q(s, ã) − α log π(ã|s) for sampled actions, and its gradient for the policy."""

    def __init__(
        self, policy: Network, critics: list[Network], batch: int, reuse: Pass | None = None
    ) -> None:
        """With `reuse`, all three passes share that one's memory and cannot go backward."""
        observation_size, action_size = policy.widths[0], policy.widths[-1] // 2
        self.policy = Pass(policy, zeros(batch, observation_size), reuse=reuse)
        self.inputs = zeros(batch, observation_size + action_size)
        self.observed = self.inputs[:, :observation_size]
        self.q1, self.q2 = (Pass(critic, self.inputs, action_size, reuse) for critic in critics)
        self.log_prob, self.value = zeros(1, batch)[0], zeros(batch, 1)

    def forward(self, observation: Array, noise: Array, alpha: float) -> tuple[float, float]:
        """Fills `value`. Returns the policy loss and the entropy."""
        self.policy.inputs[:] = self.observed[:] = observation
        entropy = -heads.sample(self.policy.forward(), noise, self.inputs, self.log_prob)
        q1, q2 = self.q1.forward(), self.q2.forward()
        d_q1, d_q2 = self.q1.d_output, self.q2.d_output
        return heads.soft_value(q1, q2, self.log_prob, alpha, self.value, d_q1, d_q2), entropy

    def backward(self, noise: Array, alpha: float) -> None:
        d_a1, d_a2 = self.q1.backward_to_action(), self.q2.backward_to_action()
        head, d_head = self.policy.output, self.policy.d_output
        heads.sample_backward(head, noise, self.inputs, d_a1, d_a2, alpha, d_head)
        self.policy.backward_to_weights()


def regress(network: Pass, target: Array) -> tuple[float, float]:
    """The gradients of ½ mean (output − target)². Returns that loss and the mean output."""
    result = heads.squared_error(network.forward(), target, network.d_output)
    network.backward_to_weights()
    return result


class FusedLearner:
    def __init__(self, config: Config, weights: Weights, action_size: int) -> None:
        self.config = config
        batch, strip = config.batch_size, strip_for(max(config.networks.hidden))
        self.noise_shape = (1 if config.has_value_network else 2, batch, action_size)
        self.target_entropy = config.alpha.target(action_size)
        self.updates = 0

        self.policy = Network("policy", weights, strip)
        self.critics = [Network(name, weights, strip) for name in CRITICS]
        self.value = Network("value", weights, strip) if config.has_value_network else None
        self.followed = self.critics if self.value is None else [self.value]
        self.slow = [Network(slow(name), weights, strip) for name in followed_networks(config)]
        self.log_alpha = zeros(4, 1)

        observation_size = self.policy.widths[0]
        self._q1 = Pass(self.critics[0], zeros(batch, observation_size + action_size))
        self._q2 = Pass(self.critics[1], self._q1.inputs, reuse=self._q1)
        self._target = zeros(batch, 1)
        self._soft_value = soft_value = SoftValue(self.policy, self.critics, batch)
        if self.value is None:
            self._next_soft_value = SoftValue(self.policy, self.slow, batch, reuse=self._q1)
        else:
            self._v = Pass(self.value, soft_value.policy.inputs, reuse=soft_value.policy)
            self._next_v = Pass(self.slow[0], zeros(batch, observation_size), reuse=self._q1)
        self._acting = Pass(self.policy, zeros(config.env.num, observation_size))
        self._acting_log_prob = zeros(1, config.env.num)[0]

        self._trained = [self.policy, *([] if self.value is None else [self.value]), *self.critics]
        self._views = {name: view for network in self._trained for name, view in network.views()}
        if config.alpha.learned:
            self._views[LOG_ALPHA] = self.log_alpha
        self._slow_views = {name: view for network in self.slow for name, view in network.views()}
        self.load_state({"weights": weights, "updates": 0})
        self._helper = ThreadPoolExecutor(1) if config.threads > 1 else None

    def update(self, batch: Batch, noise: Array) -> None:
        self._batch, self._noise = batch, noise
        self._alpha = self.config.alpha.value
        if self.config.alpha.learned:
            self._alpha = math.exp(min(self.log_alpha.item(VALUE), 709))  # Beyond, it raises.
        self._side_by_side(self._evaluate, self._improve)
        self.updates += 1
        self._side_by_side(self._step_critics, self._step_the_rest)

    def _evaluate(self) -> None:
        """The critics' gradients, toward the soft Bellman backup."""
        observation, action, reward, discount, next_observation = self._batch
        if self.value is None:
            self._next_soft_value.forward(next_observation, self._noise[1], self._alpha)
            next_value = self._next_soft_value.value
        else:
            self._next_v.inputs[:] = next_observation
            next_value = self._next_v.forward()
        heads.q_target(reward, self.config.reward_scale, discount, next_value, self._target)
        np.concatenate((observation, action), axis=1, out=self._q1.inputs)
        loss1, q1 = regress(self._q1, self._target)
        loss2, q2 = regress(self._q2, self._target)
        self._q_loss, self._q = loss1 + loss2, (q1 + q2) / 2

    def _improve(self) -> None:
        """The policy's gradients, toward exp(Q/α), and from the same actions V's and α's."""
        noise, soft_value = self._noise[0], self._soft_value
        self._policy_loss, self._entropy = soft_value.forward(self._batch[0], noise, self._alpha)
        soft_value.backward(noise, self._alpha)
        self._value_loss = self._alpha_loss = 0.0
        if self.value is not None:
            self._value_loss, _ = regress(self._v, soft_value.value)
        if self.config.alpha.learned:
            self.log_alpha[GRADIENT, 0] = excess = self._entropy - self.target_entropy
            self._alpha_loss = self.log_alpha.item(VALUE) * excess

    def _step_critics(self) -> None:
        self._step(self.critics)

    def _step_the_rest(self) -> None:
        self._step(self._trained[:-2])
        if self.config.alpha.learned:
            adam_step(self.log_alpha, self.config.lr, self.updates)

    def _step(self, networks: list[Network]) -> None:
        for network in networks:
            network.step(self.config.lr, self.updates)
            if network in self.followed and self.updates % self.config.target_interval == 0:
                self.slow[self.followed.index(network)].follow(network, self.config.tau)

    def _side_by_side(self, first: Callable[[], None], second: Callable[[], None]) -> None:
        if self._helper is None:
            first()
            second()
        else:
            pending = self._helper.submit(first)
            second()
            pending.result()

    def act(self, observations: Array, noise: Array) -> Array:
        self._acting.inputs[:] = observations
        actions = np.empty_like(noise)
        heads.sample(self._acting.forward(), noise, actions, self._acting_log_prob)
        return actions

    def statistics(self) -> Statistics:
        losses = self._q_loss, self._policy_loss, self._value_loss, self._alpha_loss
        return Statistics(*losses, self._q, self._entropy, self._alpha)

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
        for network in self._trained:
            network.refresh()

    def close(self) -> None:
        if self._helper is not None:
            self._helper.shutdown()

    def _views_with(self, row: int) -> dict[str, Array]:
        """Slow networks have only values."""
        return self._views | self._slow_views if row == VALUE else self._views

    def _export(self, row: int) -> Weights:
        return {name: view[row].copy() for name, view in self._views_with(row).items()}
