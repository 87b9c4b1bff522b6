"""One SAC update. `fused/update.py` is its twin, with the same names in the same order."""

import torch
from torch import Tensor

from sac_cli.learners.contract import Due
from sac_cli.learners.torch import equations
from sac_cli.learners.torch.parts import Agent, join


def update(agent: Agent, batch: list[Tensor], noise: Tensor, due: Due) -> dict[str, Tensor]:
    """One gradient step on every loss that is due. Returns its `Statistics`, on the device."""
    observation, action, reward, discount, next_observation = batch
    head, alpha, seen = agent.critic_head, agent.temperature.alpha(), agent.encoder(observation)

    # Evaluate: move the critics toward the soft Bellman backup.
    inputs = join(seen.critics, action)
    with torch.no_grad():
        next_seen = agent.encoder(next_observation)
        next_value, next_inputs = agent.next_value.estimate(inputs, next_seen, noise[-1], alpha)
        q_target = head.q_target(agent.reward_scale * reward, discount, next_value)
    outputs = agent.critics.as_batch(inputs, beside=next_inputs)
    losses = {"q_loss": head.q_loss(outputs, q_target)}
    figures, stepped = {"q": head.q(outputs.detach()).mean(), "alpha": alpha}, [agent.critics]

    # Improve: move the policy toward exp(Q/α).
    if due.improve:
        policy, state = agent.policy.as_batch(seen.policy).squeeze(0), seen.critics.detach()
        sample = agent.policy_head.sample(policy, noise[0], seen.mask, compare=True)
        q = head.q(agent.critics(join(state, sample.actions), frozen=True))
        soft_value = sample.expect(equations.soft_value(q, sample.log_prob, alpha))
        losses["policy_loss"] = equations.policy_loss(soft_value) + sample.choice_loss(q, alpha)
        figures["entropy"] = -sample.log_prob.mean()

        # V and α, where they are learned, learn from the same sampled actions.
        losses["value_loss"] = agent.next_value.value_loss(state, soft_value)
        losses["alpha_loss"] = agent.temperature.alpha_loss(sample)
        stepped += [agent.policy, *agent.next_value.learned]

    # Each loss reaches only its own parameters, so one backward pass serves them all.
    agent.adam.step(torch.stack([*losses.values()]).sum())

    with torch.no_grad():
        for networks in stepped:
            networks.settle()
        if due.improve:
            agent.acting.follow(agent.policy, agent.encoder)
        if due.move_targets:
            agent.next_value.targets.follow(agent.next_value.trained, agent.tau)
    return {name: value.detach() for name, value in (losses | figures).items()}
