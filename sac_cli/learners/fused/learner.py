"""The fused learner: the agent that the spec describes, and the memory around its update."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import (
    CRITICS,
    LOG_ALPHA,
    acting_network,
    layer_widths,
    target_of,
    torso_of,
)
from sac_cli.jit.plan import Plan
from sac_cli.learners.contract import Batch, Optimisation, Statistics, absent_losses, noise_shape
from sac_cli.learners.fused import parts
from sac_cli.learners.fused.categorical import CategoricalHead
from sac_cli.learners.fused.kernels.optimiser import FIRST_MOMENT, GRADIENT, SECOND_MOMENT, VALUE
from sac_cli.learners.fused.kernels.products import zeros
from sac_cli.learners.fused.network import Adam, Network, Parameters, Workspace
from sac_cli.learners.fused.policy_heads import ChoiceSample, Sample
from sac_cli.learners.fused.schedule import OneThread, TwoThreads
from sac_cli.learners.fused.update import update
from sac_cli.state import Array, State, Weights

_SAVED = {"weights": VALUE, "first_moment": FIRST_MOMENT, "second_moment": SECOND_MOMENT}


def _agent(spec: AgentSpec, optimisation: Optimisation) -> parts.Agent:
    lr = np.zeros(1, np.float32)
    networks = {
        name: Network(name, widths, torso_of(spec, name))
        for name, widths in layer_widths(spec).items()
    }
    heads: dict[str, Callable[[], parts.CriticHead]] = {
        "scalar": parts.ScalarHead,
        "categorical": lambda: CategoricalHead(
            spec.critic_head.atoms(), spec.critic_head.tail_bins
        ),
    }
    head, policy, alpha = heads[spec.critic_head.kind](), networks["policy"], spec.temperature
    samples = {"squashed_gaussian": Sample, "choices": ChoiceSample}
    policy_head = partial(samples[spec.policy_head.kind], spec.spaces.action)
    trained = [networks[name] for name in spec.next_value.networks]
    targets = [networks[target_of(name)] for name in spec.next_value.networks]
    next_values: dict[str, parts.TargetV | parts.TargetQ] = {
        "target_v": parts.TargetV(trained, targets, head),
        "target_q": parts.TargetQ(trained, targets, head, policy, policy_head),
    }
    temperatures: dict[str, parts.FixedTemperature | parts.LearnedTemperature] = {
        "fixed": parts.FixedTemperature(alpha.value),
        "learned": parts.LearnedTemperature(
            Parameters(LOG_ALPHA, 1), alpha.target_entropy or 0, alpha.choice_entropy
        ),
    }
    return parts.Agent(
        policy=policy,
        policy_head=policy_head,
        critics=[networks[name] for name in CRITICS],
        critic_head=head,
        next_value=next_values[spec.next_value.kind],
        temperature=temperatures[alpha.kind],
        acting=parts.Acting(networks[acting_network(spec)], spec.acting.tau),
        critics_adam=Adam(lr),
        adam=Adam(lr),
        reward_scale=spec.rewards.scale,
        tau=optimisation.tau,
    )


class FusedLearner:
    def __init__(self, spec: AgentSpec, optimisation: Optimisation, weights: Weights) -> None:
        size, two_threads = optimisation.batch_size, optimisation.threads > 1
        self.noise_shape, self.absent_losses = noise_shape(spec, size), absent_losses(spec)
        self.updates, self._optimisation = 0, optimisation
        agent = self._agent = _agent(spec, optimisation)

        self.batch = Batch.zeros(size, spec.layout.size, spec.action_size)
        self._noise, self._report = np.zeros(self.noise_shape, np.float32), parts.Report()
        work = [Workspace() for _ in range(3)] if two_threads else [Workspace()] * 3
        update(plan := Plan(), agent, self.batch, self._noise, self._report, work)
        self._schedule = TwoThreads(plan) if two_threads else OneThread(plan)
        self._acting: dict[int, tuple[Array, Array, Array, Callable[[], None]]] = {}

        learned = *agent.next_value.learned, *agent.temperature.learned
        self._trained = [agent.policy, *agent.critics, *learned]
        following = *agent.next_value.targets, agent.acting.network
        self._views = {name: view[:1] for net in following for name, view in net.views()}
        self._views |= {name: view for part in self._trained for name, view in part.views()}
        self.load_state(
            {"weights": weights, "updates": 0, "totals": 0, "latest": self._report.latest}
        )

    def update(self, batch: Batch, noise: Array) -> None:
        if batch is not self.batch:
            for ours, given in zip(self.batch, batch, strict=True):
                ours[...] = given
        self._noise[...] = noise
        self._agent.critics_adam.step_number[0] = self.updates = self.updates + 1
        self._agent.adam.step_number[0] = self._optimisation.improvements(self.updates)
        self._agent.adam.lr[0] = self._optimisation.lr_at(self.updates)  # The critics' too.
        self._schedule.run(self._optimisation.due(self.updates))

    def act(self, observations: Array, noise: Array) -> Array:
        if len(noise) not in self._acting:
            plan, inputs, epsilon = Plan(), zeros(*observations.shape), zeros(*noise.shape)
            policy = self._agent.acting.network(plan, inputs, Workspace())
            action = self._agent.policy_head(plan, policy, epsilon, inputs).action
            self._acting[len(noise)] = inputs, epsilon, action, plan.compile()
        inputs, epsilon, action, run = self._acting[len(noise)]
        inputs[...], epsilon[...] = observations, noise
        run()
        return action.copy()

    def statistics(self) -> Statistics:
        return Statistics(*self._report.latest.tolist())

    def take_totals(self) -> Statistics:
        totals = Statistics(*self._report.totals.tolist())
        self._report.totals[:] = 0
        return totals

    def gradients(self) -> Weights:
        return self._export(GRADIENT)

    def weights(self) -> Weights:
        return self._export(VALUE)

    def state(self) -> State:
        counted = {"updates": self.updates, "totals": self._report.totals.copy()}
        counted["latest"] = self._report.latest.copy()
        return {name: self._export(row) for name, row in _SAVED.items()} | counted

    def load_state(self, state: State) -> None:
        self.updates = state["updates"]
        self._report.totals[:] = state["totals"]
        self._report.restore(Statistics(*state["latest"]))
        for part in _SAVED.keys() & state:
            for name, view in self._views_with(_SAVED[part]).items():
                view[_SAVED[part]] = state[part][name]
        plan = Plan()
        for parameters in self._trained:
            parameters.refresh(plan)
        plan.compile()()

    def close(self) -> None:
        self._schedule.close()

    def _views_with(self, row: int) -> dict[str, Array]:
        """What is not trained has only values."""
        return {name: view for name, view in self._views.items() if row < len(view)}

    def _export(self, row: int) -> Weights:
        return {name: view[row].copy() for name, view in self._views_with(row).items()}
