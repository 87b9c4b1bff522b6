"""Which learner a run gets. Each is imported only when chosen: torch takes seconds to load."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from sac_cli.agent.spec import AgentSpec
from sac_cli.errors import UsageError
from sac_cli.learners.contract import Learner, Optimisation
from sac_cli.state import Weights

if TYPE_CHECKING:
    from sac_cli.agent.own_encoder import OwnEncoder

ANY = None

# All that the fused learner supports: each field of the spec and of the optimisation, with its
# values. A field or a value that is not here sends the run to torch, so none can be ignored.
FUSED_SUPPORTS: dict[str, tuple[Any, ...] | None] = {
    "inputs.standardised": (False, True),
    "inputs.history": ANY,
    "encoder.kind": ("none",),
    "encoder.features": ANY,
    "encoder.shapes": ANY,
    "policy.hidden": ANY,
    **dict.fromkeys(("policy.activation", "critic.activation"), ("relu", "tanh", "elu", "silu")),
    "policy.layer_norm": (False,),
    "policy_head.kind": ("squashed_gaussian", "choices"),
    "critic.hidden": ANY,
    "critic.layer_norm": (False, True),
    **dict.fromkeys(("policy.batch_norm", "critic.batch_norm"), (False, True)),
    "critic_head.kind": ("scalar", "categorical"),
    "critic_head.outputs": ANY,
    "critic_head.limit": ANY,
    "critic_head.tail_bins": ANY,
    "next_value.kind": ("target_v", "target_q"),
    "temperature.kind": ("fixed", "learned"),
    "temperature.value": ANY,
    "temperature.target_entropy": ANY,
    "temperature.choice_entropy": ANY,
    "rewards.normalised": (False, True),
    "rewards.centred": (False, True),
    "acting.kind": ("latest", "average"),
    "acting.tau": ANY,
    "rewards.scale": ANY,
    **dict.fromkeys(("lr", "last_lr", "decaying_updates"), ANY),
    **dict.fromkeys(("tau", "target_interval", "policy_interval", "batch_size", "threads"), ANY),
    "device": ("cpu",),
}


@dataclass(frozen=True)
class Backend:
    name: str
    reason: str


def _unsupported(spec: AgentSpec, optimisation: Optimisation) -> list[str]:
    parts = {name: part for name, part in spec.to_dict().items() if name != "spaces"}
    fields = {f"{name}.{key}": value for name in parts for key, value in parts[name].items()}
    return [
        f"{key}={value}"
        for key, value in (fields | asdict(optimisation)).items()
        if (supported := FUSED_SUPPORTS.get(key, ())) is not ANY and value not in (supported or ())
    ]


def needs_torch(asked: str, spec: AgentSpec, optimisation: Optimisation) -> bool:
    return asked == "torch" or bool(_unsupported(spec, optimisation))


def choose_backend(asked: str, spec: AgentSpec, optimisation: Optimisation) -> Backend:
    obstacle = ", ".join(_unsupported(spec, optimisation))
    if asked == "fused" and obstacle:
        raise UsageError(f"backend=fused does not support {obstacle}. Use backend=auto.")
    if optimisation.device != "cpu":
        from sac_cli.learners.torch.learner import check_device

        check_device(optimisation.device)
    if asked != "auto":
        return Backend(asked, "as asked")
    if obstacle:
        return Backend("torch", f"the fused learner does not support {obstacle}")
    return Backend("fused", "the fastest on a CPU")


def make_learner(
    backend: str,
    spec: AgentSpec,
    optimisation: Optimisation,
    weights: Weights,
    own: "OwnEncoder | None" = None,
) -> Learner:
    if backend == "fused":
        from sac_cli.learners.fused.learner import FusedLearner

        return FusedLearner(spec, optimisation, weights)
    from sac_cli.learners.torch.learner import TorchLearner

    return TorchLearner(spec, optimisation, weights, own)
