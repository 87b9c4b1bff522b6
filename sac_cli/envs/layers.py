"""Looking through an environment's wrappers."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import gymnasium as gym

from sac_cli.errors import UsageError

_REACH = 3  # Attributes and containers between an environment and one that it uses.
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


@contextmanager
def intercepting_steps(layer: Any, intercept: Callable[[Any, Any], Any]) -> Iterator[None]:
    """Meanwhile the layer's `step(action)` is `intercept(its own step, action)`."""
    own = vars(layer).get("step")
    layer.step = partial(intercept, layer.step)
    try:
        yield
    finally:
        del layer.step
        if own is not None:
            layer.step = own


def nested(holder: Any, seen: set[int] | None = None, reach: int = 0) -> Iterator[Any]:
    """The layers, and those of any environment that one keeps in an attribute, or in a helper."""
    seen = set() if seen is None else seen
    if id(holder) in seen or inspect.ismodule(holder) or inspect.isclass(holder):
        return
    if isinstance(holder, gym.Env | gym.vector.VectorEnv):
        seen.add(id(holder))
        reach = _REACH
        yield holder
    if reach:
        inside = (
            holder if isinstance(holder, dict | list | tuple) else getattr(holder, "__dict__", {})
        )
        for item in list(islice(inside.values() if isinstance(inside, Mapping) else inside, 200)):
            yield from nested(item, seen, reach - 1)


def users_classes(env: Any) -> list[type]:
    """All that the environment and its wrappers are made of, apart from the frameworks."""
    classes = dict.fromkeys(kind for layer in nested(env) for kind in type(layer).__mro__)
    return [kind for kind in classes if not is_framework(kind.__module__)]


def is_framework(module: str) -> bool:
    return module.partition(".")[0] in (
        "gymnasium",
        "torch",
        "builtins",
        "typing",
        "abc",
        "sac_cli",
    )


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
