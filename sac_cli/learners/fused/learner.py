"""One update, composed as the torch learner's is, from compiled layers with written-out gradients.

All memory is allocated once, so the update is laid out once too, as lists of kernel calls.

Every gradient is taken at the same parameters, so the update's two halves, evaluating and
improving, share nothing that they write. Two threads take one each and get the same result.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sac_cli.agent.normalisation import atoms_of
from sac_cli.agent.weights import CRITICS, LOG_ALPHA, followed_networks, slow
from sac_cli.config import Config
from sac_cli.learners.contract import Batch, Statistics
from sac_cli.learners.fused import categorical, heads
from sac_cli.learners.fused.estimates import Sample, Scalar, SoftValue, q_of
from sac_cli.learners.fused.network import Network, Pass
from sac_cli.learners.fused.optimiser import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, VALUE, adam_step
from sac_cli.learners.fused.plan import Plan, Step, bind
from sac_cli.learners.fused.products import strip_for, zeros
from sac_cli.state import Array, State, Weights

_SAVED = {"weights": VALUE, "first_moment": FIRST_MOMENT, "second_moment": SECOND_MOMENT}

# The rows of the report, in which the heads leave a loss and one more figure.
_Q1, _Q2, _POLICY, _VALUE, _ALPHA = range(5)


class FusedLearner:
    def __init__(self, config: Config, weights: Weights, action_size: int) -> None:
        self.config = config
        size, strip = config.batch_size, strip_for(max(config.networks.hidden))
        self.noise_shape = (1 if config.has_value_network else 2, size, action_size)
        self.updates = 0

        def critic(name: str) -> Network:
            return Network(name, weights, strip, config.critic.layer_norm)

        self.policy = Network("policy", weights, strip)
        self.critics = [critic(name) for name in CRITICS]
        self.value = critic("value") if config.has_value_network else None
        self.slow = [critic(slow(name)) for name in followed_networks(config)]
        self._atoms = atoms_of(config)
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
        inputs = zeros(self.config.batch_size, self.critics[0].widths[0])
        first = Pass(self.critics[0], inputs)
        second = Pass(self.critics[1], inputs, reuse=None if overlapping else first)
        q1, q2 = q_of(first, self._atoms), q_of(second, self._atoms)
        steps, target = self._backup(reuse=first)
        steps.append(bind(heads.join, self._batch.observation, self._batch.action, inputs))
        return [
            (steps + q1.loss(target, self._report[_Q1]), first.backward_to_weights),
            (q2.loss(target, self._report[_Q2]), second.backward_to_weights),
        ]

    def _backup(self, reuse: Pass) -> tuple[list[Step], Array]:
        """The steps to the critics' target, and its memory: a number or a distribution a row."""
        _, _, reward, discount, next_observation = self._batch
        atoms, target = self._atoms, zeros(len(reward), self.critics[0].widths[-1])
        p = np.ones((len(reward), 1), np.float32)  # A single next value is certain.
        if self.value is None:
            sample = Sample(self.policy, next_observation, self._noise[1], reuse)
            soft_value = SoftValue(sample, self.slow, atoms, self._alpha, reuse)
            steps, values = soft_value.forward, soft_value.value
            if atoms is not None:
                steps, values, p = soft_value.distribution()
        else:
            slow_value = Pass(self.slow[0], next_observation, reuse=reuse)
            steps, values = slow_value.forward, slow_value.output
        given = reward, self.config.reward_scale, discount, values
        if atoms is None:
            return [*steps, bind(heads.q_target, *given, target)], target
        return [*steps, bind(categorical.q_target, *given, p, atoms, target)], target

    def _improve(self) -> list[Step]:
        """The policy's gradients, toward exp(Q/α), and from the same actions V's and α's."""
        observation, report = self._batch.observation, self._report
        sample = Sample(self.policy, observation, self._noise[0])
        soft_value = SoftValue(sample, self.critics, self._atoms, self._alpha)
        steps = soft_value.forward + soft_value.maximise(report[_POLICY])
        if self.value is not None:
            value = Pass(self.value, observation, reuse=sample.network)
            steps += Scalar(value).loss(soft_value.value, report[_VALUE])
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
