"""What can be refused only once the environment and the machine are known."""

import math
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sac_cli import limits
from sac_cli.agent.layout import Layout
from sac_cli.agent.spec import AgentSpec, Temperature, compared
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
from sac_cli.envs.layers import layers_of
from sac_cli.envs.repeat import RepeatAction
from sac_cli.envs.spaces import Spaces
from sac_cli.errors import EnvError, UsageError, did_you_mean
from sac_cli.learners.backends import needs_torch
from sac_cli.learners.contract import Optimisation
from sac_cli.replay.buffer import bytes_per_row
from sac_cli.reports.labels import label, typed_form
from sac_cli.state import Weights, derived_seed
from sac_cli.storage.checkpoint import Checkpoint, read_checkpoint
from sac_cli.storage.datasets import stated_size
from sac_cli.storage.saves import Saves

if TYPE_CHECKING:
    from sac_cli.agent.own_encoder import OwnEncoder

_PROCESS_BYTES = 400_000_000  # Python, the libraries and a simulator.
_WORKER_BYTES = 100_000_000  # A copy's subprocess, which shares the libraries.
_LARGE_GRID = 1024  # Values. A part with so many in several axes may well be a picture.
_LEEWAY = 20_000_000  # So that a size which is advised still fits on the next try.


def memory_needed(config: Config, spaces: Spaces) -> int:
    return _memory_without_buffer(config, spaces) + config.buffer_rows * bytes_per_row(spaces)


def _memory_without_buffer(config: Config, spaces: Spaces) -> int:
    spec = AgentSpec.of(config, spaces)
    parameters = sum(map(math.prod, weight_shapes(spec).values()))
    pixels = spec.layout.size - spec.layout.critic_width
    activations = config.batch_size * (max(map(sum, layer_widths(spec).values())) + pixels)
    # Gradients, moments, the best weights and a save's copies; every pass, forward and back.
    learning = 4 * (16 * parameters + 16 * activations) + _memory_for_choices(config, spec)
    processes = _PROCESS_BYTES + config.workers * _WORKER_BYTES
    return processes + learning + _memory_for_demos(config, spaces)


def _memory_for_choices(config: Config, spec: AgentSpec) -> int:
    """On torch, each choice that is compared is one more batch through both critics."""
    if not needs_torch(config.backend, spec, Optimisation.of(config)):
        return 0
    candidates = sum(count - 1 for count in compared(spec.spaces.action))
    inputs, *layers = layer_widths(spec)["q1"]
    return 4 * candidates * config.batch_size * (inputs + 4 * sum(layers))


def _memory_for_demos(config: Config, spaces: Spaces) -> int:
    """Their buffer, and a few copies in float64 of the one episode that is being read."""
    steps, episodes = stated_size(config.demos) if config.demos else (0, 0)
    return steps * bytes_per_row(spaces) + 5 * 8 * spaces.size * steps // max(episodes, 1)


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
    images = config.observation.images
    _check_keys("observation.critic_only", config.observation.critic_only, spaces)
    if isinstance(images, tuple):
        _check_keys("observation.images", images, spaces)
        for key in images:
            if not any(part.image and is_below(part.path, key) for part in parts):
                raise UsageError(
                    f"observation.images names {key}, but an image is a Box with two axes or more. "
                    "Reshape it, or leave it out."
                )
    if images is True and not spaces.observation.has_images:
        raise UsageError(
            "observation.images=true, but an image is a Box with two axes or more, and the "
            "observation has none. Reshape it, or leave the setting out."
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


def _check_keys(setting: str, named: tuple[str, ...], spaces: Spaces) -> None:
    paths = [part.path for part in spaces.observation.parts]
    for key in named:
        if not any(is_below(path, key) for path in paths):
            keys = [".".join(map(str, path)) for path in paths if path and isinstance(path[0], str)]
            known = f"Its keys are: {', '.join(keys)}." if keys else "Make it a Dict."
            raise UsageError(
                f"{setting} names {key}, which is no key of the observation."
                f"{did_you_mean(key, keys)} {known}"
            )


def image_notes(config: Config, spaces: Spaces) -> list[str]:
    """What is taken for an image, and what might have been."""
    notes = []
    for part in spaces.observation.parts:
        if part.image:
            (channels, *sides), size = part.image.shape, part.image.grid[1:3]
            scaled = "" if tuple(sides) == size else ", scaled down to {}×{}".format(*sides)
            notes.append(
                f"{part.name} is taken for an image of {size[0]}×{size[1]} with {channels} "
                f"channel(s){scaled} (observation.images=false: not)."
            )
    return notes + _possible_images(config, spaces)


def _possible_images(config: Config, spaces: Spaces) -> list[str]:
    notes = []
    for part in spaces.observation.parts if config.observation.images == "auto" else ():
        if not part.image and len(part.shape) >= 2 and part.size >= _LARGE_GRID:
            has_a_key = part.path and isinstance(part.path[0], str)
            named = f"[{'.'.join(map(str, part.path))}]" if has_a_key else "true"
            notes.append(
                f"{part.name} of shape {part.shape} is taken as {part.size:,} separate numbers. "
                f"If it is a picture, give observation.images={named}."
            )
    return notes


def check_repeated_masks(env: Adapter) -> None:
    """`env` has been reset."""
    repeats = [layer for layer in layers_of(env.env) if isinstance(layer, RepeatAction)]
    if env.has_given_a_mask and not all(repeat.sees_masks for repeat in repeats):
        raise UsageError(
            "The action mask comes from a wrapper around the action repeat, so a repeated choice "
            "could be one that is ruled out. Leave env.action_repeat out, and put "
            "{_target_: RepeatAction, num_repeats: N} last in env.wrappers."
        )


def own_encoder(config: Config, spaces: Spaces) -> "OwnEncoder | None":
    if not config.networks.encoder:
        return None
    from sac_cli.agent.own_encoder import OwnEncoder

    layout = Layout(spaces, config.observation.history)
    try:
        return OwnEncoder(config.networks.encoder, layout, derived_seed(config.seed, "encoder"))
    except (UsageError, EnvError) as error:  # It may expect an image.
        error.args = (" ".join([str(error), *_possible_images(config, spaces)]),)
        raise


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
    elif _memory_for_choices(config, AgentSpec.of(config, spaces)) > memory / 4:
        remedy = "Most is for comparing the action's choices on torch. Lower batch_size."
    elif _memory_for_demos(config, spaces) > memory / 10:
        remedy = "The demonstrations are held in it whole. Give it more, or use fewer of them."
    if spaces.observation.has_images:
        remedy += " A lower observation.image_size needs less, too."
    return " ".join([remedy, *_possible_images(config, spaces)])


def taken_from_init(config: Config, spaces: Spaces) -> list[str]:
    """Notes of the settings in which the run follows its checkpoint, and of new action bounds."""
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
    taken = f"As in {config.init}, at step {source.step:,}: {label(same)}"
    return [taken, *changed_bounds(source.spec.spaces, spaces)]


def changed_bounds(trained: Spaces, now: Spaces) -> list[str]:
    return [
        f"The action bounds were {before.low} to {before.high} in training. Actions are scaled to "
        "the new ones."
        for before, after in zip(trained.action.parts, now.action.parts, strict=True)
        if before != after
    ]


def stored_spaces(config: Config, saves: Saves | None = None) -> Spaces | None:
    """Those of the networks that the run goes on from, if it does not start afresh."""
    if saves and saves.exists():
        with suppress(LookupError, TypeError, ValueError):  # Loading it will say what is damaged.
            return Spaces.from_dict(saves.peek()["spaces"])
    elif config.init:
        return read_checkpoint(Path(config.init)).spec.spaces
    return None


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
