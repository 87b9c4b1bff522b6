"""One SAC update. `torch/update.py` is its twin, with the same names in the same order.

This runs once. Memory never moves, so the kernel calls are only written down, in `plan`, and every
update repeats them. With no autograd, each loss is followed by its way back.
"""

from itertools import chain

from sac_cli.jit.plan import Plan
from sac_cli.learners.contract import Batch
from sac_cli.learners.fused import equations
from sac_cli.learners.fused.kernels.products import zeros
from sac_cli.learners.fused.network import Workspace
from sac_cli.learners.fused.parts import Agent, Report
from sac_cli.state import Array


def update(
    plan: Plan, agent: Agent, batch: Batch, noise: Array, report: Report, work: list[Workspace]
) -> None:
    """One gradient step on every loss. `work` is each critic's memory, and then the targets'."""
    observation, action, reward, discount, next_observation = batch
    head, alpha = agent.critic_head, agent.temperature.alpha(plan.section("alpha"))

    # Evaluate: move the critics toward the soft Bellman backup.
    size, width = len(action), agent.critics[0].widths[0]
    own, inputs = slice(size), zeros(2 * size, width)
    equations.join(plan.section("next action"), observation, action, inputs[own])
    next_value, inputs = agent.next_value.estimate(
        plan, inputs, next_observation, noise[-1], alpha, work[-1]
    )
    q_target = head.q_target(plan, reward, agent.reward_scale, discount, next_value)
    for i, critic in enumerate(agent.critics):
        outputs = critic.as_batch(plan.section(f"q{i + 1} forward"), inputs, work[i], own)
        head.q_loss(plan.section(f"q{i + 1} backward"), outputs, q_target, report.q_losses[i])
        outputs.backward_to_weights(plan)

    # Improve: move the policy toward exp(Q/α).
    policy = agent.policy.as_batch(plan.section("improve"), observation, policy_work := Workspace())
    sample = agent.policy_head(plan, policy, noise[0], observation, compare=True)
    inputs = equations.join(plan, observation, sample.action, zeros(size, width))
    q, spare = list[list[equations.Q]](), Workspace()
    for _ in chain([None], sample.others(plan, inputs)):
        # Only a pass that will go back needs its activations kept.
        passes = (
            c(plan, inputs, Workspace() if sample.goes_back(len(q)) else spare)
            for c in agent.critics
        )
        q.append([head.q(plan, each) for each in passes])
    values = [equations.soft_value(plan, each, sample.log_prob, alpha) for each in q]
    soft_value = sample.expect(plan, values)
    for each in q[: sample.averaged]:
        equations.policy_loss(plan, each, soft_value, sample.log_prob, report.policy_loss)
    sample.backward(plan, q, values, alpha)
    policy.backward_to_weights(plan)

    # V and α, where they are learned, learn from the same sampled actions.
    agent.next_value.value_loss(plan, observation, soft_value, report.value_loss, policy_work)
    agent.temperature.alpha_loss(plan, report.entropy, sample, report.alpha_loss)

    # Every gradient was taken at the same parameters. Only now do they change.
    for i, critic in enumerate(agent.critics):
        agent.critics_adam.step(plan.section(f"q{i + 1} adam"), critic)
    plan.section("other adam")
    for part in (agent.policy, *agent.next_value.learned, *agent.temperature.learned):
        agent.adam.step(plan, part)
    agent.acting.follow(plan, agent.policy)

    plan.section("move targets")
    for target, trained in zip(agent.next_value.targets, agent.next_value.trained, strict=True):
        target.follow(plan, trained, agent.tau)
    report.add_up(plan.section("statistics"), alpha)
