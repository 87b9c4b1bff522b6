"""One SAC update. `torch/update.py` is its twin, with the same names in the same order.

This runs once. Memory never moves, so the kernel calls are only written down, in `plan`, and every
update repeats them. With no autograd, each loss is followed by its way back.
"""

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
    """One gradient step on every loss. `work` is each critic's memory, which may be shared."""
    observation, action, reward, discount, next_observation = batch
    head, alpha = agent.critic_head, agent.temperature.alpha(plan.section("alpha"))

    # Evaluate: move the critics toward the soft Bellman backup.
    own, inputs = slice(len(action)), zeros(2 * len(action), observation.shape[1] + action.shape[1])
    equations.join(plan.section("q_target"), observation, action, inputs[own])
    next_value, inputs = agent.next_value.estimate(
        plan, inputs, next_observation, noise[-1], alpha, work[0]
    )
    q_target = head.q_target(plan, reward, agent.reward_scale, discount, next_value)
    for i, critic in enumerate(agent.critics):
        outputs = critic.as_batch(plan.section(f"q{i + 1} forward"), inputs, work[i], own)
        head.q_loss(plan, outputs, q_target, report.q_losses[i])
        outputs.backward_to_weights(plan.section(f"q{i + 1} backward"))

    # Improve: move the policy toward exp(Q/α).
    policy = agent.policy.as_batch(plan.section("improve"), observation, policy_work := Workspace())
    sampled_action, log_prob = equations.sample(plan, policy.output, noise[0])
    inputs = equations.join(plan, observation, sampled_action)
    q = [head.q(plan, critic(plan, inputs, Workspace())) for critic in agent.critics]
    soft_value = equations.soft_value(plan, q, log_prob, alpha)
    equations.policy_loss(plan, q, soft_value, log_prob, report.policy_loss)
    d_action = [each.backward_to_action(plan, sampled_action.shape[1]) for each in q]
    equations.sample_backward(plan, policy, noise[0], sampled_action, d_action, alpha)
    policy.backward_to_weights(plan)

    # V and α, where they are learned, learn from the same sampled actions.
    agent.next_value.value_loss(plan, observation, soft_value, report.value_loss, policy_work)
    agent.temperature.alpha_loss(plan, report.entropy, report.alpha_loss)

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
