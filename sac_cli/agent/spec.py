"""The agent as plain data: all that the learners, the policy and the exporters know of it.

It is made once, from the settings and the spaces, and every checkpoint holds it. A `kind` names a
part, which each learner looks up in a table of its own.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import numpy as np

from sac_cli.config import Config
from sac_cli.config.rules import count, flag, number, one_of, optional, positive, widths
from sac_cli.config.schema import ACTIVATIONS, build
from sac_cli.envs.spaces import Spaces
from sac_cli.state import Array

# What the largest discounted return becomes when rewards are normalised. MuJoCo's are of this
# size, so α means about the same.
NORMAL_RETURN = 400.0


@dataclass(frozen=True)
class Encoder:
    kind: Annotated[str, one_of("identity", "standardise")]


@dataclass(frozen=True)
class Torso:
    """The hidden layers of a network."""

    hidden: Annotated[tuple[int, ...], widths]
    activation: Annotated[str, one_of(*ACTIVATIONS)]
    layer_norm: Annotated[bool, flag]
    batch_norm: Annotated[bool, flag]


@dataclass(frozen=True)
class PolicyHead:
    kind: Annotated[str, one_of("squashed_gaussian")]


@dataclass(frozen=True)
class CriticHead:
    kind: Annotated[str, one_of("scalar", "categorical")]
    outputs: Annotated[int, count(1, 1024)] = 1
    limit: Annotated[float | None, optional(positive)] = None

    def atoms(self) -> Array:
        """The returns that a categorical critic spreads its belief over."""
        assert self.limit is not None
        return np.linspace(-self.limit, self.limit, self.outputs, dtype=np.float32)


@dataclass(frozen=True)
class NextValue:
    """Where the next state's value comes from: a target V network, or the target critics."""

    kind: Annotated[str, one_of("target_v", "target_q")]

    @property
    def networks(self) -> tuple[str, ...]:
        """Those that have a target network."""
        return {"target_v": ("value",), "target_q": ("q1", "q2")}[self.kind]


@dataclass(frozen=True)
class Temperature:
    kind: Annotated[str, one_of("learned", "fixed")]
    value: Annotated[float, number("0 or more", lambda x: x >= 0)]  # If learned, at the start.
    target_entropy: Annotated[float | None, optional(number("a number"))] = None


@dataclass(frozen=True)
class Acting:
    """Who acts: the policy as it is, or an average that follows it as a target network would."""

    kind: Annotated[str, one_of("latest", "average")]
    tau: Annotated[float | None, optional(positive)] = None


@dataclass(frozen=True)
class Rewards:
    normalised: Annotated[bool, flag]
    centred: Annotated[bool, flag]
    scale: Annotated[float, positive]


@dataclass(frozen=True)
class AgentSpec:
    spaces: Annotated[Spaces, Spaces.from_dict]
    encoder: Encoder
    policy: Torso
    policy_head: PolicyHead
    critic: Torso  # Of Q and V alike.
    critic_head: CriticHead
    next_value: NextValue
    temperature: Temperature
    acting: Acting
    rewards: Rewards

    def __post_init__(self) -> None:
        if self.policy.layer_norm:
            raise ValueError("the acting policy has no step for layer normalisation")

    @property
    def observation_size(self) -> int:
        return self.spaces.observation.size

    @property
    def action_size(self) -> int:
        return self.spaces.action.size

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "AgentSpec":
        spec: AgentSpec = build(AgentSpec, dict(data))
        return spec

    @staticmethod
    def of(config: Config, spaces: Spaces) -> "AgentSpec":
        """The one place where settings choose parts."""
        head = CriticHead("scalar")
        if config.critic.bins:
            # A quarter past the largest return so far, for the entropy bonus and a better policy.
            limit = 1.25 * NORMAL_RETURN * config.reward_scale
            head = CriticHead("categorical", config.critic.bins, limit)
        temperature = Temperature("fixed", config.alpha.value)
        if config.alpha.learned:
            target = config.alpha.target(spaces.action.size)
            temperature = Temperature("learned", config.alpha.value, target)
        activation = config.networks.activation
        return AgentSpec(
            spaces=spaces,
            encoder=Encoder("standardise" if config.normalise.observations else "identity"),
            policy=Torso(config.networks.hidden, activation, False, config.networks.batch_norm),
            policy_head=PolicyHead("squashed_gaussian"),
            critic=Torso(
                config.critic.hidden or config.networks.hidden,
                activation,
                config.critic.layer_norm,
                config.critic.batch_norm,
            ),
            critic_head=head,
            next_value=NextValue("target_v" if config.algo == "sac_v1" else "target_q"),
            temperature=temperature,
            acting=Acting("average" if config.policy_tau else "latest", config.policy_tau),
            rewards=Rewards(
                config.normalise.rewards,
                config.normalise.rewards and config.normalise.reward_offset,
                config.reward_scale,
            ),
        )
