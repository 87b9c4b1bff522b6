"""One SAC update. `fused/update.py` is its twin, with the same names in the same order."""

import torch
from torch import Tensor

from sac_cli.learners.torch import equations
from sac_cli.learners.torch.parts import Agent


def update(agent: Agent, batch: list[Tensor], noise: Tensor, move_targets: bool) -> Tensor:
    """One gradient step on every loss. Returns the `Statistics`, still on the device."""
    observation, action, reward, discount, next_observation = batch
    head, alpha = agent.critic_head, agent.temperature.alpha()

    # Evaluate: move the critics toward the soft Bellman backup.
    with torch.no_grad():
        next_value = agent.next_value.estimate(next_observation, noise[-1], alpha)
        q_target = head.q_target(agent.reward_scale * reward, discount, next_value)
    outputs = agent.critics(observation, action)
    q_loss = head.q_loss(outputs, q_target)

    # Improve: move the policy toward exp(Q/α).
    sampled_action, log_prob = equations.sample(agent.policy(observation)[0], noise[0])
    q = head.q(agent.critics(observation, sampled_action, frozen=True))
    soft_value = equations.soft_value(q, log_prob, alpha)
    policy_loss = equations.policy_loss(soft_value)

    # V and α, where they are learned, learn from the same sampled actions.
    value_loss = agent.next_value.value_loss(observation, soft_value)
    alpha_loss = agent.temperature.alpha_loss(log_prob)

    # Each loss reaches only its own parameters, so one backward pass serves them all.
    agent.adam.zero_grad()
    torch.autograd.backward(q_loss + policy_loss + value_loss + alpha_loss)
    agent.adam.step()

    with torch.no_grad():
        if move_targets:
            agent.next_value.targets.follow(agent.next_value.trained, agent.tau)
        losses = [q_loss, policy_loss, value_loss, alpha_loss]
        return torch.stack([*losses, head.q(outputs).mean(), -log_prob.mean(), alpha])
