"""Which learner a run gets. Each is imported only when chosen: torch takes seconds to load."""

from collections.abc import Callable
from dataclasses import dataclass

from sac_cli.config import Config
from sac_cli.errors import UsageError
from sac_cli.learners.contract import Learner
from sac_cli.state import Weights

# What the fused learner supports, by setting. It covers every value of a setting not named here.
FUSED_SUPPORTS: dict[str, tuple[str, ...]] = {
    "algo": ("sac_v1", "sac_v2", "sac_plus"),
    "device": ("cpu",),
}


@dataclass(frozen=True)
class Backend:
    name: str
    reason: str


def choose_backend(config: Config) -> Backend:
    settings = config.settings()
    obstacle = ", ".join(
        f"{key}={settings[key]}"
        for key, supported in FUSED_SUPPORTS.items()
        if settings[key] not in supported
    )
    if config.backend == "fused" and obstacle:
        raise UsageError(f"backend=fused does not support {obstacle}. Use backend=auto.")
    if config.device != "cpu":
        from sac_cli.learners.torch_learner import check_device

        check_device(config.device)
    if config.backend != "auto":
        return Backend(config.backend, "as asked")
    if obstacle:
        return Backend("torch", f"the fused learner does not support {obstacle}")
    return Backend("fused", "the fastest on a CPU")


def make_learner(backend: str, config: Config, weights: Weights, action_size: int) -> Learner:
    learner: Callable[[Config, Weights, int], Learner]
    if backend == "fused":
        from sac_cli.learners.fused.learner import FusedLearner as learner
    else:
        from sac_cli.learners.torch_learner import TorchLearner as learner
    return learner(config, weights, action_size)
