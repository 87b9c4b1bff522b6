"""One SAC update. `fused/update.py` is its twin, with the same names in the same order."""

import torch
from torch import Tensor

from sac_cli.learners.contract import Due
from sac_cli.learners.torch import equations
from sac_cli.learners.torch.parts import Agent, join


def update(agent: Agent, batch: list[Tensor], noise: Tensor, due: Due) -> dict[str, Tensor]:
    """One gradient step on every loss that is due. Returns its `Statistics`, on the device."""
    observation, action, reward, discount, next_observation = batch
    head, alpha, inputs = agent.critic_head, agent.temperature.alpha(), join(observation, action)

    # Evaluate: move the critics toward the soft Bellman backup.
    with torch.no_grad():
        next_value, next_inputs = agent.next_value.estimate(
            inputs, next_observation, noise[-1], alpha
        )
        q_target = head.q_target(agent.reward_scale * reward, discount, next_value)
    outputs = agent.critics.as_batch(inputs, beside=next_inputs)
    losses = {"q_loss": head.q_loss(outputs, q_target)}
    figures, stepped = {"q": head.q(outputs.detach()).mean(), "alpha": alpha}, [agent.critics]

    # Improve: move the policy toward exp(Q/α).
    if due.improve:
        sampled_action, log_prob = equations.sample(agent.policy.as_batch(observation)[0], noise[0])
        q = head.q(agent.critics(join(observation, sampled_action), frozen=True))
        soft_value = equations.soft_value(q, log_prob, alpha)
        losses["policy_loss"], figures["entropy"] = (
            equations.policy_loss(soft_value),
            -log_prob.mean(),
        )

        # V and α, where they are learned, learn from the same sampled actions.
        losses["value_loss"] = agent.next_value.value_loss(observation, soft_value)
        losses["alpha_loss"] = agent.temperature.alpha_loss(log_prob)
        stepped += [agent.policy, *agent.next_value.learned]

    # Each loss reaches only its own parameters, so one backward pass serves them all.
    agent.adam.zero_grad()
    torch.autograd.backward(torch.stack([*losses.values()]).sum())
    agent.adam.step()

    with torch.no_grad():
        for networks in stepped:
            networks.settle()
        if due.improve:
            agent.acting.follow(agent.policy)
        if due.move_targets:
            agent.next_value.targets.follow(agent.next_value.trained, agent.tau)
    return {name: value.detach() for name, value in (losses | figures).items()}
