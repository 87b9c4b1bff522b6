"""Looking through an environment's wrappers."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from sac_cli.errors import UsageError

_NORMALISERS = {
    "normalise.observations=true": ("obs_rms", "_obs_mean"),
    "normalise.rewards=true": ("return_rms", "ret_rms", "_reward_mean"),
}


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, and the environment last."""
    layers = [env]
    while isinstance(layers[-1], gym.Wrapper):
        layers.append(layers[-1].env)
    return layers


def nested(env: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """The layers, and those of any environment that one of them keeps in an attribute."""
    seen = set() if seen is None else seen
    if isinstance(env, gym.Env | gym.vector.VectorEnv) and id(env) not in seen:
        seen.add(id(env))
        yield env
        for value in list(vars(env).values()):
            items = list(value.values()) if isinstance(value, dict) else value
            for item in items[:100] if isinstance(items, list | tuple) else [value]:
                yield from nested(item, seen)


def refuse_running_statistics(env: Any) -> None:
    """Gymnasium's normalising wrappers, and their kin, which are known by the same attributes.

    What they learn in training is in no checkpoint and no other instance. Frozen, they are a fixed
    part of the task.
    """
    found = {
        setting: type(layer).__name__
        for layer in nested(env)
        if getattr(layer, "update_running_mean", True)
        for setting, attributes in _NORMALISERS.items()
        if any(name in vars(layer) for name in attributes)
    }
    if found:
        raise UsageError(
            f"The running statistics of {' and '.join(dict.fromkeys(found.values()))} would stay "
            "behind in the environment, and the saved policy would be wrong without them. Take "
            f"that out and train with {' '.join(sorted(found))}, whose statistics are saved with "
            "the policy."
        )
