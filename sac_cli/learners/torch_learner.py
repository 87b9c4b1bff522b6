"""The definition of an update, in torch. Runs on any device."""

from collections.abc import Callable

import torch
from torch import Tensor

from sac_cli.agent import categorical, losses, squashed_gaussian
from sac_cli.agent.networks import Networks
from sac_cli.agent.normalisation import atoms_of
from sac_cli.agent.weights import CRITICS, LOG_ALPHA, followed_networks, slow
from sac_cli.config import Config
from sac_cli.errors import UsageError
from sac_cli.learners.contract import ADAM_BETAS, ADAM_EPSILON, Batch, Statistics
from sac_cli.state import Array, State, Weights

_MOMENTS = {"first_moment": "exp_avg", "second_moment": "exp_avg_sq"}


class TorchLearner:
    def __init__(self, config: Config, weights: Weights, action_size: int) -> None:
        self.config = config
        self.device = torch.device(config.device)
        self.noise_shape = (1 if config.has_value_network else 2, config.batch_size, action_size)
        self.target_entropy = config.alpha.target(action_size)
        self.updates = 0

        def critics(*names: str) -> Networks:
            return Networks(names, weights, config.critic.layer_norm).to(self.device)

        self.policy = Networks(["policy"], weights).to(self.device)
        self.critics = critics(*CRITICS)
        self.value = critics("value") if config.has_value_network else None
        self.followed = self.critics if self.value is None else self.value
        self.slow = critics(*map(slow, followed_networks(config))).requires_grad_(False)
        self.atoms = None if (atoms := atoms_of(config)) is None else self._tensor(atoms)
        self.fixed_alpha = torch.tensor(config.alpha.value, device=self.device)
        self.log_alpha = None

        parts = (self.policy, self.critics, self.value, self.slow)
        self._slices = [item for part in parts if part is not None for item in part.slices()]
        if config.alpha.learned:
            self.log_alpha = self._tensor(weights[LOG_ALPHA]).clone()[None].requires_grad_()
            self._slices.append((LOG_ALPHA, self.log_alpha, 0))
        self._trained = list({id(p): p for _, p, _ in self._slices if p.requires_grad}.values())
        fused = self.device.type in ("cpu", "cuda")
        self.adam = torch.optim.Adam(
            self._trained, config.lr, ADAM_BETAS, ADAM_EPSILON, fused=fused
        )
        self._threads_before = torch.get_num_threads()
        torch.set_num_threads(config.threads)

    def update(self, batch: Batch, noise: Array) -> None:
        observation, action, reward, discount, next_observation = map(self._tensor, batch)
        epsilon = self._tensor(noise)
        alpha = self.fixed_alpha if self.log_alpha is None else self.log_alpha.detach().exp()[0, 0]
        value_loss = alpha_loss = torch.zeros_like(alpha)

        # Evaluate: move the critics toward the soft Bellman backup.
        reward, outputs = self.config.reward_scale * reward, self.critics(observation, action)
        q = self._q(outputs)
        if self.atoms is None:
            next_value = self._next_value(next_observation, epsilon[-1], alpha)
            q_loss = losses.q_loss(q, losses.q_target(reward, discount, next_value))
        else:
            values, p = self._next_distribution(next_observation, epsilon[-1], alpha, self.atoms)
            values = losses.q_target(reward[:, None], discount[:, None], values)
            q_loss = categorical.q_loss(outputs, categorical.project(values, p, self.atoms))

        # Improve: move the policy toward exp(Q/α). V and α learn from the same sampled actions.
        soft_value, log_prob = self._soft_value(self.critics, observation, epsilon[0], alpha)
        policy_loss = losses.policy_loss(soft_value)
        if self.value is not None:
            value_loss = losses.value_loss(self.value(observation)[0, :, 0], soft_value)
        if self.log_alpha is not None:
            alpha_loss = losses.alpha_loss(self.log_alpha[0, 0], log_prob, self.target_entropy)

        # Each loss reaches only its own parameters, so one backward pass serves them all.
        self.adam.zero_grad()
        torch.autograd.backward(q_loss + policy_loss + value_loss + alpha_loss)
        self.adam.step()
        self.updates += 1
        with torch.no_grad():
            if self.updates % self.config.target_interval == 0:
                pairs = zip(self.slow.parameters(), self.followed.parameters(), strict=True)
                for slow_parameter, parameter in pairs:
                    slow_parameter.lerp_(parameter, self.config.tau)
            self._statistics = torch.stack(
                [q_loss, policy_loss, value_loss, alpha_loss, q.mean(), -log_prob.mean(), alpha]
            )

    def _soft_value(
        self, critics: Networks, observation: Tensor, noise: Tensor, alpha: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The soft value and the log-density of a sampled action. Gradients reach the policy."""
        action, log_prob = squashed_gaussian.sample(self.policy(observation)[0], noise)
        q = self._q(critics(observation, action, frozen=True))
        return losses.soft_value(q, log_prob, alpha), log_prob

    @torch.no_grad()
    def _next_value(self, observation: Tensor, noise: Tensor, alpha: Tensor) -> Tensor:
        """From the slow V where there is one, and else from the slow critics."""
        if self.value is None:
            return self._soft_value(self.slow, observation, noise, alpha)[0]
        return self.slow.forward(observation)[0, :, 0]

    @torch.no_grad()
    def _next_distribution(
        self, observation: Tensor, noise: Tensor, alpha: Tensor, atoms: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The same for categorical critics: values and their probabilities. V's one is certain."""
        if self.value is None:
            action, log_prob = squashed_gaussian.sample(self.policy(observation)[0], noise)
            return categorical.soft_value(self.slow(observation, action), atoms, log_prob, alpha)
        value = self.slow(observation)[0]
        return value, torch.ones_like(value)

    def _q(self, outputs: Tensor) -> Tensor:
        return outputs[..., 0] if self.atoms is None else categorical.mean(outputs, self.atoms)

    def act(self, observations: Array, noise: Array) -> Array:
        with torch.inference_mode():
            head = self.policy(self._tensor(observations))[0]
            return squashed_gaussian.sample(head, self._tensor(noise))[0].cpu().numpy()

    def statistics(self) -> Statistics:
        return Statistics(*self._statistics.tolist())

    def gradients(self) -> Weights:
        return self._export(lambda parameter: parameter.grad)

    def weights(self) -> Weights:
        return self._export(lambda parameter: parameter)

    def state(self) -> State:
        moments = {
            name: self._export(lambda p, key=key: self._adam_state(p).get(key))  # type: ignore[misc]
            for name, key in _MOMENTS.items()
        }
        return {"weights": self.weights(), "updates": self.updates, **moments}

    def load_state(self, state: State) -> None:
        self.updates = state["updates"]
        with torch.no_grad():
            for name, parameter, member in self._slices:
                parameter[member] = self._tensor(state["weights"][name])
                if adam := self._adam_state(parameter):
                    adam["step"].fill_(self.updates)
                    for moment, key in _MOMENTS.items():
                        adam[key][member] = self._tensor(state[moment][name])

    def close(self) -> None:
        torch.set_num_threads(self._threads_before)

    def _adam_state(self, parameter: Tensor) -> dict[str, Tensor]:
        """Empty for a slow network. Adam itself makes the state only at its first step."""
        if not parameter.requires_grad:
            return {}
        state: dict[str, Tensor] = self.adam.state[parameter]
        if not state:
            step = torch.zeros((), device=self.device if self.adam.defaults["fused"] else "cpu")
            state.update({key: torch.zeros_like(parameter) for key in _MOMENTS.values()}, step=step)
        return state

    def _export(self, pick: Callable[[Tensor], Tensor | None]) -> Weights:
        picked = ((name, pick(parameter), member) for name, parameter, member in self._slices)
        return {
            name: tensor[member].detach().cpu().numpy().copy()
            for name, tensor, member in picked
            if tensor is not None
        }

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # Its type depends on the device and on how torch was built.
        reason = str(error).strip().splitlines()[0].partition(". ")[0]
        raise UsageError(
            f"device={device} cannot be used: {reason}. Use device=cpu, or install a torch build "
            "for that device."
        ) from None
