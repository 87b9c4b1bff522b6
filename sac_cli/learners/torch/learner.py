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
    ADAM_BETAS,
    ADAM_EPSILON,
    Batch,
    Optimisation,
    Statistics,
    absent_losses,
    noise_shape,
)
from sac_cli.learners.torch import parts
from sac_cli.learners.torch.categorical import CategoricalHead
from sac_cli.learners.torch.encoder import Encoder
from sac_cli.learners.torch.networks import Networks
from sac_cli.learners.torch.policy_heads import Choices, PolicyHead, SquashedGaussian
from sac_cli.learners.torch.update import update
from sac_cli.state import Array, State, Weights

_MOMENTS = {"first_moment": "exp_avg", "second_moment": "exp_avg_sq"}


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
        self._slices: list[tuple[str, Tensor, int | slice | None]] = []  # See `Networks.slices`.
        self._agent = self._make_agent(spec, optimisation, weights, own)
        precision = torch.float32 if self.device.type == "mps" else torch.float64
        self._totals = torch.zeros(len(Statistics._fields), dtype=precision, device=self.device)
        self._latest = dict(zip(Statistics._fields, self._totals.clone(), strict=True))
        self._threads_before = torch.get_num_threads()
        torch.set_num_threads(optimisation.threads)

    def _make_agent(
        self, spec: AgentSpec, optimisation: Optimisation, weights: Weights, own: OwnEncoder | None
    ) -> parts.Agent:
        def networks(*names: str) -> Networks:
            made = Networks(names, weights, torso_of(spec, names[0]))
            self._slices += made.to(self.device).slices()
            return made

        def encoder(prefix: str = "") -> Encoder:
            made = Encoder(spec, weights, own, prefix)
            self._slices += made.to(self.device).slices()
            return made

        def learned() -> parts.LearnedTemperature:
            log_alpha = self._tensor(weights[LOG_ALPHA]).clone()[None].requires_grad_()
            self._slices.append((LOG_ALPHA, log_alpha, 0))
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
        targets = networks(*map(target_of, spec.next_value.networks)).requires_grad_(False)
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
            acting.network = networks(acting_network(spec)).requires_grad_(False)
            acting.encoder = encoder(target_of("")).requires_grad_(False)
        trained = {id(p): p for _, p, _ in self._slices if p.requires_grad}.values()
        fused = self.device.type in ("cpu", "cuda")
        adam = torch.optim.Adam(
            list(trained), optimisation.lr, ADAM_BETAS, ADAM_EPSILON, fused=fused
        )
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
        self._agent.adam.param_groups[0]["lr"] = self._optimisation.lr_at(self.updates)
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
        moments = {
            name: self._export(lambda p, key=key: self._adam_state(p).get(key))  # type: ignore[misc]
            for name, key in _MOMENTS.items()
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
            for name, parameter, member in self._slices:
                parameter[member] = self._tensor(state["weights"][name])
                if adam := self._adam_state(parameter):
                    always = name.startswith((*CRITICS, "encoder"))
                    adam["step"].fill_(self.updates if always else improvements)
                    for moment, key in _MOMENTS.items():
                        adam[key][member] = self._tensor(state[moment][name])

    def close(self) -> None:
        torch.set_num_threads(self._threads_before)

    def _adam_state(self, parameter: Tensor) -> dict[str, Tensor]:
        """Empty for what is not trained. Adam itself makes the state only at its first step."""
        if not parameter.requires_grad:
            return {}
        state: dict[str, Tensor] = self._agent.adam.state[parameter]
        if not state:
            step = torch.zeros(
                (), device=self.device if self._agent.adam.defaults["fused"] else "cpu"
            )
            state.update({key: torch.zeros_like(parameter) for key in _MOMENTS.values()}, step=step)
        return state

    def _export(self, pick: Callable[[Tensor], Tensor | None]) -> Weights:
        picked = ((name, pick(parameter), member) for name, parameter, member in self._slices)
        return {
            name: tensor[member].detach().float().cpu().numpy().copy()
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
