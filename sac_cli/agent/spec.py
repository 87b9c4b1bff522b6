"""The agent as plain data: all that the learners, the policy and the exporters know of it.

It is made once, from the settings and the spaces, and every checkpoint holds it. A `kind` names a
part, which each learner looks up in a table of its own.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from sac_cli.agent.layout import Camera, Layout
from sac_cli.config import AlphaConfig, Config
from sac_cli.config.rules import count, flag, number, one_of, optional, positive, widths
from sac_cli.config.schema import ACTIVATIONS, build
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.envs.spaces.leaves import integers
from sac_cli.state import Array

# What the largest discounted return becomes when rewards are normalised. MuJoCo's are of this
# size, so α means about the same.
NORMAL_RETURN = 400.0

# The lowest bin of a critic with a tail is this many times as far out as the lowest even one.
TAIL_REACH = 1e6
_MOST_TAIL_BINS = 8  # Fewer than 64 bins give an eighth of theirs.
_DORMANT_LOGIT = -15  # So improbable that Adam leaves it alone, until a backup falls there.

# Of a branch's choices, the critics judge at most so many for each state in each update.
MOST_COMPARED = 16

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Inputs:
    standardised: Annotated[bool, flag]
    history: Annotated[int, count(1, 1000)]


def _shapes(stored: Any) -> Shapes:
    return {str(name): integers(shape, least=0) for name, shape in stored.items()}


@dataclass(frozen=True)
class Encoder:
    """What lies ahead of the layers. The user's own gives `features` for each observation."""

    kind: Annotated[str, one_of("none", "convolutions", "own")]
    features: Annotated[int, count(0)] = 0
    shapes: Annotated[Shapes, _shapes] = field(default_factory=dict)  # Of the user's weights.


@dataclass(frozen=True)
class Torso:
    """The hidden layers of a network."""

    hidden: Annotated[tuple[int, ...], widths]
    activation: Annotated[str, one_of(*ACTIVATIONS)]
    layer_norm: Annotated[bool, flag]
    batch_norm: Annotated[bool, flag]


@dataclass(frozen=True)
class PolicyHead:
    kind: Annotated[str, one_of("squashed_gaussian", "choices")]  # The latter may have both.


def compared(action: ActionSpec) -> list[int]:
    """How many choices of each branch the policy learns from at once."""
    return [min(count, MOST_COMPARED) for count in action.counts]


def averaged(action: ActionSpec) -> list[int]:
    """The same for a state's value: all of a short first branch, and else one that is sampled."""
    first, *others = action.counts
    return [first if first <= MOST_COMPARED else 1] + [1] * len(others)


@dataclass(frozen=True)
class CriticHead:
    kind: Annotated[str, one_of("scalar", "categorical")]
    outputs: Annotated[int, count(1, 1024)] = 1
    limit: Annotated[float | None, optional(positive)] = None  # Of the evenly spaced atoms.
    tail_bins: Annotated[int, count(0, _MOST_TAIL_BINS)] = 0  # Atoms below those.

    def atoms(self) -> Array:
        """The returns that a categorical critic spreads its belief over, in ascending order.

        The even ones resolve ordinary returns. Those of the tail grow exponentially, so that a rare
        huge loss counts at its full size. Gains have no tail, since the policy would seek out any
        error in it, and Q would run away.
        """
        assert self.limit is not None
        even = np.linspace(-self.limit, self.limit, self.outputs - self.tail_bins)
        tail = -self.limit * np.geomspace(TAIL_REACH, 1, self.tail_bins + 1)[:-1]
        return np.concatenate([tail, even]).astype(np.float32)

    def initial_logits(self) -> Array:
        """What is added to the output's biases, so that Q starts with nothing from the tail."""
        assert self.limit is not None
        logits = np.zeros(self.outputs, np.float32)
        times_the_limit = -self.atoms()[: self.tail_bins] / self.limit
        logits[: self.tail_bins] = _DORMANT_LOGIT - np.log(times_the_limit)
        return logits

    @property
    def reach(self) -> float:
        """How many times the largest ordinary return a loss may be, and the critic hold both."""
        return TAIL_REACH if self.tail_bins else 1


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
    choice_entropy: Annotated[float, number("a number")] = 0.0  # The share of ln n that is in it.

    @staticmethod
    def of(alpha: AlphaConfig, action: ActionSpec) -> "Temperature":
        if not alpha.learned:
            return Temperature("fixed", alpha.value)
        target, share = alpha.target_entropy, alpha.choice_entropy
        if target is None:
            target = alpha.entropy_per_action * action.continuous + share * action.choice_entropy
        elif action.choice_entropy and not action.continuous:
            share = target / action.choice_entropy
        return Temperature("learned", alpha.value, target, share)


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
    inputs: Inputs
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

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.spaces, self.inputs.history)

    @property
    def cameras(self) -> dict[str, Camera]:
        """Those that have our convolutions, by the name of that network."""
        return {
            f"encoder.camera{number}": camera
            for number, camera in enumerate(self.layout.cameras)
            if camera.part.critic_only or self.encoder.kind != "own"
        }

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
    def of(config: Config, spaces: Spaces, own: Encoder | None = None) -> "AgentSpec":
        """The one place where settings choose parts. `own` is known once it has been imported."""
        vectors, all_parts = spaces.observation.vector_size, spaces.observation.size
        encoder = Encoder("convolutions" if vectors < all_parts else "none")
        if config.networks.encoder:
            encoder = own or Encoder("own", features=1)
        head = CriticHead("scalar")
        if config.critic.bins:
            # A quarter past the largest return so far, for the entropy bonus and a better policy.
            limit = 1.25 * NORMAL_RETURN * config.reward_scale
            tail_bins = min(config.critic.bins // 8, _MOST_TAIL_BINS) if config.critic.tail else 0
            head = CriticHead("categorical", config.critic.bins, limit, tail_bins)
        activation = config.networks.activation
        return AgentSpec(
            spaces=spaces,
            inputs=Inputs(
                config.normalise.observations and vectors > 0, config.observation.history
            ),
            encoder=encoder,
            policy=Torso(config.networks.hidden, activation, False, config.networks.batch_norm),
            policy_head=PolicyHead("choices" if spaces.action.choices else "squashed_gaussian"),
            critic=Torso(
                config.critic.hidden or config.networks.hidden,
                activation,
                config.critic.layer_norm,
                config.critic.batch_norm,
            ),
            critic_head=head,
            next_value=NextValue("target_v" if config.algo == "sac_v1" else "target_q"),
            temperature=Temperature.of(config.alpha, spaces.action),
            acting=Acting("average" if config.policy_tau else "latest", config.policy_tau),
            rewards=Rewards(
                config.normalise.rewards,
                config.normalise.rewards and config.normalise.reward_offset,
                config.reward_scale,
            ),
        )
