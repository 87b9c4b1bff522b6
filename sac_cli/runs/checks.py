"""What can be refused only once the environment and the machine are known."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import (
    LOG_ALPHA,
    MAX_ENTROPY,
    SCALE,
    initial_weights,
    layer_widths,
    weight_shapes,
)
from sac_cli.config import Config
from sac_cli.config.schema import AGENT_KEYS, KWARGS
from sac_cli.envs.spaces import Spaces
from sac_cli.errors import UsageError
from sac_cli.replay.buffer import bytes_per_row
from sac_cli.reports.labels import label, typed_form
from sac_cli.state import Weights
from sac_cli.storage.checkpoint import read_checkpoint

_PROCESS_BYTES = 400_000_000  # Python, the libraries and a simulator.
_WORKER_BYTES = 100_000_000  # A copy's subprocess, which shares the libraries.


def machine_memory() -> int:
    """The machine's memory, or its container's if that is less."""
    limit = math.inf
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
    return int(min(psutil.virtual_memory().total, limit))


def memory_needed(config: Config, spaces: Spaces) -> int:
    return _memory_without_buffer(config, spaces) + config.buffer_rows * bytes_per_row(spaces)


def _memory_without_buffer(config: Config, spaces: Spaces) -> int:
    spec = AgentSpec.of(config, spaces)
    parameters = sum(map(math.prod, weight_shapes(spec).values()))
    activations = config.batch_size * max(map(sum, layer_widths(spec).values()))
    workers = config.env.num * config.env.in_subprocesses
    # Gradients, moments, the best weights and a save's copies; every pass, forward and back.
    return _PROCESS_BYTES + workers * _WORKER_BYTES + 4 * (16 * parameters + 16 * activations)


def check_target_entropy(config: Config, spaces: Spaces) -> None:
    size = spaces.action.size
    if config.alpha.learned and config.alpha.target(size) >= MAX_ENTROPY * size:
        key = "entropy_per_action" if config.alpha.target_entropy is None else "target_entropy"
        raise UsageError(
            f"alpha.{key}={getattr(config.alpha, key)} is out of reach, so alpha would "
            f"grow for ever: with {size} action dimension(s) a policy's entropy stays below "
            f"{MAX_ENTROPY * size:.4g}. Choose a lower target, such as -1 an action."
        )


def check_fit(config: Config, spaces: Spaces) -> None:
    check_target_entropy(config, spaces)
    memory, needed = machine_memory(), memory_needed(config, spaces)
    if needed > memory:
        spare = memory - _memory_without_buffer(config, spaces)
        fits = spare // bytes_per_row(spaces)
        remedy = "Lower networks.hidden, critic.hidden, batch_size or env.num."
        if fits >= config.batch_size:
            remedy = f"buffer_size={fits - fits % 10 ** max(len(str(fits)) - 2, 0)} fits."
        raise UsageError(
            f"This run would need {needed / 1e9:,.1f} GB of memory, and the machine has "
            f"{memory / 1e9:,.1f} GB. {remedy}"
        )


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


def starting_weights(config: Config, spaces: Spaces) -> Weights:
    """Fresh weights, or with `init=` those of the checkpoint. α starts from `alpha.value`."""
    weights = initial_weights(AgentSpec.of(config, spaces), config.seed)
    if config.init is None:
        return weights
    source = read_checkpoint(Path(config.init))
    if difference := source.spec.spaces.difference(spaces):
        raise UsageError(
            f"The networks in {config.init} do not fit {config.env.id}: {difference}. "
            "init= needs the same observations and the same shape of actions."
        )
    ours, theirs = config.settings(), source.config.settings()
    for key in AGENT_KEYS:
        if ours[key] != theirs[key]:
            raise UsageError(
                f"{key} is {ours[key]}, but the networks in {config.init} were made with "
                f"{theirs[key]}. Leave {key} out, and it is taken from there."
            )
    weights |= {name: values.copy() for name, values in source.weights.items() if name != LOG_ALPHA}
    if SCALE in weights:
        # The weights of an entry that never varied are untrained. It may vary in the new task.
        unseen = np.flatnonzero(weights[SCALE] == 0)
        for name in weights:
            if name.endswith(".0.weight"):
                weights[name][:, unseen] = 0
    return weights
