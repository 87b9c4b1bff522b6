"""The torch learner: the agent that the spec describes, and its state. Runs on any device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sac_cli.agent.own_encoder import OwnEncoder
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import CRITICS, LOG_ALPHA, acting_network, target_of, torso_of
from sac_cli.errors import UsageError
from sac_cli.learners.contract import (
    Batch,
    Optimisation,
    Statistics,
    absent_losses,
    noise_shape,
)
from sac_cli.learners.torch import parts
from sac_cli.learners.torch.adam import Adam
from sac_cli.learners.torch.categorical import CategoricalHead
from sac_cli.learners.torch.encoder import Encoder
from sac_cli.learners.torch.networks import Networks, Stored
from sac_cli.learners.torch.policy_heads import Choices, PolicyHead, SquashedGaussian
from sac_cli.learners.torch.update import update
from sac_cli.state import Array, State, Weights

_MOMENTS = "first_moment", "second_moment"


class TorchLearner:
    def __init__(
        self,
        spec: AgentSpec,
        optimisation: Optimisation,
        weights: Weights,
        own: OwnEncoder | None = None,
    ) -> None:
        self.device = torch.device(optimisation.device)
        self.noise_shape = noise_shape(spec, optimisation.batch_size)
        self.batch = Batch.zeros(optimisation.batch_size, spec.layout.size, spec.action_size)
        self.absent_losses, self.updates = absent_losses(spec), 0
        self._optimisation = optimisation
        self._stored: list[Stored] = []
        self._agent = self._make_agent(spec, optimisation, weights, own)
        precision = torch.float32 if self.device.type == "mps" else torch.float64
        self._totals = torch.zeros(len(Statistics._fields), dtype=precision, device=self.device)
        self._latest = dict(zip(Statistics._fields, self._totals.clone(), strict=True))
        self._threads_before = torch.get_num_threads()
        torch.set_num_threads(optimisation.threads)

    def _make_agent(
        self, spec: AgentSpec, optimisation: Optimisation, weights: Weights, own: OwnEncoder | None
    ) -> parts.Agent:
        def networks(*names: str, trained: bool = True) -> Networks:
            made = Networks(names, weights, torso_of(spec, names[0]), self.device, trained)
            self._stored += made.stored
            return made

        def encoder(prefix: str = "") -> Encoder:
            made = Encoder(spec, weights, own, prefix)
            self._stored += made.to(self.device).stored()
            return made

        def learned() -> parts.LearnedTemperature:
            log_alpha = self._tensor(weights[LOG_ALPHA]).clone().squeeze_().requires_grad_()
            self._stored.append(Stored(LOG_ALPHA, log_alpha, torch.atleast_1d))
            target, share = spec.temperature.target_entropy, spec.temperature.choice_entropy
            return parts.LearnedTemperature(log_alpha, target or 0, share)

        heads: dict[str, Callable[[], parts.CriticHead]] = {
            "scalar": parts.ScalarHead,
            "categorical": lambda: CategoricalHead(self._tensor(spec.critic_head.atoms())),
        }
        policy_heads: dict[str, Callable[[], PolicyHead]] = {
            "squashed_gaussian": SquashedGaussian,
            "choices": lambda: Choices(spec.spaces.action, self.device),
        }
        policy_head = policy_heads[spec.policy_head.kind]()
        policy, critics, head = (
            networks("policy"),
            networks(*CRITICS),
            heads[spec.critic_head.kind](),
        )
        targets = networks(*map(target_of, spec.next_value.networks), trained=False)
        next_values: dict[str, Callable[[], parts.TargetV | parts.TargetQ]] = {
            "target_v": lambda: parts.TargetV(networks("value"), targets, head),
            "target_q": lambda: parts.TargetQ(critics, targets, head, policy, policy_head),
        }
        alpha = torch.tensor(spec.temperature.value, device=self.device)
        temperatures: dict[str, Callable[[], parts.FixedTemperature | parts.LearnedTemperature]] = {
            "fixed": lambda: parts.FixedTemperature(alpha),
            "learned": learned,
        }
        next_value = next_values[spec.next_value.kind]()
        temperature = temperatures[spec.temperature.kind]()
        acting = parts.Acting(policy, seeing := encoder(), spec.acting.tau)
        if acting.tau:
            acting.network = networks(acting_network(spec), trained=False)
            acting.encoder = encoder(target_of("")).requires_grad_(False)
        adam = Adam((s.tensor for s in self._stored if s.tensor.requires_grad), self.device)
        scale, tau = spec.rewards.scale, optimisation.tau
        return parts.Agent(
            seeing,
            policy,
            policy_head,
            critics,
            head,
            next_value,
            temperature,
            acting,
            adam,
            scale,
            tau,
        )

    def update(self, batch: Batch, noise: Array) -> None:
        self.updates += 1
        self._agent.adam.lr = self._optimisation.lr_at(self.updates)
        tensors, due = [*map(self._tensor, batch)], self._optimisation.due(self.updates)
        with self._agent.encoder.learning(self.updates):
            self._latest |= update(self._agent, tensors, self._tensor(noise), due)
        self._totals += self._figures()

    def _figures(self) -> Tensor:
        return torch.stack([*self._latest.values()])

    def act(self, observations: Array, noise: Array) -> Array:
        with torch.inference_mode():
            seen = self._agent.acting.encoder(self._tensor(observations))
            head = self._agent.acting.network(seen.policy)[0]
            sample = self._agent.policy_head.sample(head, self._tensor(noise), seen.mask)
            return sample.actions[0].cpu().numpy()

    def statistics(self) -> Statistics:
        return Statistics(*self._figures().tolist())

    def take_totals(self) -> Statistics:
        totals = Statistics(*self._totals.tolist())
        self._totals.zero_()
        return totals

    def gradients(self) -> Weights:
        return self._export(lambda parameter: parameter.grad)

    def weights(self) -> Weights:
        return self._export(lambda parameter: parameter)

    def state(self) -> State:
        states = self._agent.adam.states
        moments = {
            name: self._export({p: getattr(state, name) for p, state in states.items()}.get)
            for name in _MOMENTS
        }
        counted = {"updates": self.updates, "totals": self._totals.cpu().numpy().astype(float)}
        counted["latest"] = np.array(self.statistics())
        return {"weights": self.weights(), **counted, **moments}

    def load_state(self, state: State) -> None:
        self.updates = state["updates"]
        self._totals.copy_(torch.from_numpy(state["totals"]))
        latest = torch.from_numpy(state["latest"]).to(self._totals)
        self._latest = dict(zip(Statistics._fields, latest, strict=True))
        improvements = self._optimisation.improvements(self.updates)
        with torch.no_grad():
            for name, tensor, view in self._stored:
                view(tensor).copy_(self._tensor(state["weights"][name]))
                if adam := self._agent.adam.states.get(tensor):
                    always = name.startswith((*CRITICS, "encoder"))
                    adam.steps.fill_(self.updates if always else improvements)
                    for moment in _MOMENTS:
                        view(getattr(adam, moment)).copy_(self._tensor(state[moment][name]))

    def close(self) -> None:
        torch.set_num_threads(self._threads_before)

    def _export(self, pick: Callable[[Tensor], Tensor | None]) -> Weights:
        return {
            name: view(picked.detach()).float().cpu().numpy().copy()
            for name, tensor, view in self._stored
            if (picked := pick(tensor)) is not None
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
