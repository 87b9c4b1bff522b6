"""What can be refused only once the environment and the machine are known."""

import math
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sac_cli import limits
from sac_cli.agent.layout import Layout
from sac_cli.agent.spec import AgentSpec, Temperature
from sac_cli.agent.weights import (
    LOG_ALPHA,
    MAX_ENTROPY,
    SCALE,
    layer_widths,
    weight_shapes,
)
from sac_cli.config import Config
from sac_cli.config.schema import AGENT_KEYS, KWARGS
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.describe import is_below
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.masks import MASK
from sac_cli.envs.trajectory import Trajectory
from sac_cli.errors import UsageError, did_you_mean
from sac_cli.replay.buffer import bytes_per_row
from sac_cli.reports.labels import label, typed_form
from sac_cli.state import Weights, derived_seed
from sac_cli.storage.checkpoint import Checkpoint, read_checkpoint

if TYPE_CHECKING:
    from sac_cli.agent.own_encoder import OwnEncoder

_PROCESS_BYTES = 400_000_000  # Python, the libraries and a simulator.
_WORKER_BYTES = 100_000_000  # A copy's subprocess, which shares the libraries.
_LEEWAY = 20_000_000  # So that a size which is advised still fits on the next try.


def memory_needed(config: Config, spaces: Spaces) -> int:
    return _memory_without_buffer(config, spaces) + config.buffer_rows * bytes_per_row(spaces)


def _memory_without_buffer(config: Config, spaces: Spaces) -> int:
    spec = AgentSpec.of(config, spaces)
    parameters = sum(map(math.prod, weight_shapes(spec).values()))
    pixels = spec.layout.size - spec.layout.critic_width
    activations = config.batch_size * (max(map(sum, layer_widths(spec).values())) + pixels)
    # Gradients, moments, the best weights and a save's copies; every pass, forward and back.
    return (
        _PROCESS_BYTES + config.workers * _WORKER_BYTES + 4 * (16 * parameters + 16 * activations)
    )


def check_target_entropy(config: Config, spaces: Spaces) -> None:
    action, alpha = spaces.action, config.alpha
    target = Temperature.of(alpha, action).target_entropy
    most = MAX_ENTROPY * action.continuous + action.choice_entropy
    if target is None or most == 0 == target:
        return
    key = "entropy_per_action" if alpha.target_entropy is None else "target_entropy"
    if target >= most:
        raise UsageError(
            f"alpha.{key}={getattr(alpha, key)} is out of reach, so alpha would grow for ever: "
            f"with these actions a policy's entropy stays below {most:.4g}. Choose a lower target, "
            "or leave it out."
        )
    if target < 0 and not action.continuous:
        raise UsageError(
            f"alpha.target_entropy={target} is out of reach, since the entropy of discrete actions "
            f"is from 0 to {most:.4g}. Choose a target in between, or leave it out."
        )


def check_observations(config: Config, spaces: Spaces, is_new: bool = True) -> None:
    parts = spaces.observation.parts
    for key in config.observation.critic_only:
        if not any(is_below(part.path, key) for part in parts):
            keys = [
                ".".join(map(str, p.path)) for p in parts if p.path and isinstance(p.path[0], str)
            ]
            known = f"Its keys are: {', '.join(keys)}." if keys else "Make it a Dict."
            raise UsageError(
                f"observation.critic_only names {key}, which is no key of the observation."
                f"{did_you_mean(key, keys)} {known}"
            )
    if not spaces.deployed().observation.size:
        raise UsageError(
            "observation.critic_only leaves the policy nothing to see. Name fewer keys."
        )
    for part in parts:
        if part.kind == "text" and is_new:  # Stored runs may have it.
            raise UsageError(
                f"{part.name} is Text, which has no fixed size. Turn it into numbers with a "
                "gymnasium.ObservationWrapper: a Discrete for a few phrases, or an embedding."
            )


def check_masks(demos: Sequence[Trajectory], env: Adapter) -> None:
    """`env` has been reset."""
    masks = slice(env.spaces.observation.size, None)
    lacking = (MASK not in demo.infos and demo.observations[:, masks].all() for demo in demos)
    if demos and env.has_given_a_mask and all(lacking):
        raise UsageError(
            f"The environment masks actions, but the demonstrations' infos have no {MASK}, so "
            "forbidden actions would count as allowed. Record them again, with sac-eval record=DIR."
        )


def own_encoder(config: Config, spaces: Spaces) -> "OwnEncoder | None":
    if not config.networks.encoder:
        return None
    from sac_cli.agent.own_encoder import OwnEncoder

    layout = Layout(spaces, config.observation.history)
    return OwnEncoder(config.networks.encoder, layout, derived_seed(config.seed, "encoder"))


def check_fit(
    config: Config, spaces: Spaces, backend: str, is_new: bool, reserved: int = 0
) -> None:
    """`reserved` is address space that the run's process will hold beyond this one's."""
    if backend == "torch" and limits.left_by_ulimit():
        _load_torch()
    memory, source = min([limits.memory(), *limits.left_by_ulimit(reserved)])
    if (needed := memory_needed(config, spaces)) > memory:
        raise UsageError(
            f"This run would need {needed / 1e9:,.1f} GB of memory, and {source} "
            f"{memory / 1e9:,.1f} GB. {_what_fits(config, spaces, memory, is_new)}"
        )


def _load_torch() -> None:
    """What it reserves, which may be gigabytes, counts against `ulimit`."""
    left, source = min(limits.left_by_ulimit())
    try:
        import_module("torch")
    except Exception as error:  # Without memory it raises all kinds.
        raise UsageError(
            f"This run needs torch, which does not load where {source} {left / 1e9:,.1f} GB "
            f"({error!r}). Raise that limit."
        ) from None


def _what_fits(config: Config, spaces: Spaces, memory: int, is_new: bool) -> str:
    rows = (memory - _memory_without_buffer(config, spaces) - _LEEWAY) // bytes_per_row(spaces)
    rows -= rows % 10 ** max(len(str(rows)) - 2, 0)
    if not is_new:  # Its buffer_size stands, but it reserves only the rows that it can fill.
        shorter = f"total_steps={rows} fits. " if rows > 0 else ""
        return f"{shorter}To go further, give it more memory, or start a smaller run with init=."
    remedy = "Give it more, or lower networks.hidden, critic.hidden, batch_size or env.num."
    if rows >= config.batch_size:
        remedy = f"buffer_size={rows} fits."
    if spaces.observation.has_images:
        remedy += " A lower observation.image_size needs less, too."
    return remedy


def taken_from_init(config: Config) -> list[str]:
    """A note of the settings in which the run follows its checkpoint."""
    if config.init is None:
        return []
    source = read_checkpoint(Path(config.init))
    ours, theirs = (typed_form(c.settings()) for c in (config, source.config))
    kept = (
        "env",
        "env.max_episode_steps",
        "algo",
        "networks.hidden",
        "gamma",
        "reward_scale",
        "alpha",
    )
    same = {
        key: value
        for key, value in ours.items()
        if (key in kept or key.startswith(KWARGS))
        and value is not None
        and value == theirs.get(key)
    }
    return [f"As in {config.init}, at step {source.step:,}: {label(same)}"]


def check_init(config: Config, spaces: Spaces) -> Checkpoint | None:
    if config.init is None:
        return None
    source = read_checkpoint(Path(config.init))
    ours, theirs = config.settings(), source.config.settings()
    for key in AGENT_KEYS:
        if ours[key] != theirs[key]:
            raise UsageError(
                f"{key} is {ours[key]}, but the networks in {config.init} were made with "
                f"{theirs[key]}. Leave {key} out, and it is taken from there."
            )
    if difference := source.spec.spaces.difference(spaces):
        raise UsageError(
            f"The networks in {config.init} do not fit {config.env.id}: {difference}. "
            "init= needs the same observations and the same shape of actions."
        )
    return source


def starting_weights(config: Config, spec: AgentSpec, fresh: Weights) -> Weights:
    """With `init=` those of the checkpoint. α starts from `alpha.value`."""
    if (source := check_init(config, spec.spaces)) is None:
        return fresh
    if source.spec.encoder != spec.encoder:
        raise UsageError(
            f"{config.networks.encoder} is not the encoder of {config.init}: its weights have "
            "other names or shapes. Change it back, or leave init= out."
        )
    weights = fresh | {k: values.copy() for k, values in source.weights.items() if k != LOG_ALPHA}
    if SCALE in weights and spec.encoder.kind != "own":
        # The weights of an entry that never varied are untrained. It may vary in the new task.
        unseen = np.flatnonzero(spec.layout.spread(weights[SCALE], 1) == 0)
        for network in layer_widths(spec):
            width = spec.layout.policy_width if network.endswith("policy") else np.inf
            weights[f"{network}.0.weight"][:, unseen[unseen < width]] = 0
    return weights
