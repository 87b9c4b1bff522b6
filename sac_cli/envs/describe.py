"""Describing Gymnasium's spaces, with advice for those that SAC cannot use."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from sac_cli.envs.spaces import ActionSpec, ObservationSpec, Part, Spaces
from sac_cli.errors import UsageError
from sac_cli.state import Observation

# No actuator has such a range: bounds this large stand in for infinity.
_HUGE = 1e30


def describe(env: Any) -> Spaces:
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), spaces.Space):
            raise UsageError(
                f"The environment's {name} is not a Gymnasium space. "
                f"Set self.{name} in its __init__ to one from gymnasium.spaces."
            )
    action = describe_actions(env.action_space)
    observation = describe_observations(env.observation_space)
    if observation.size == 0:
        raise UsageError("The observation space is empty. Give it at least one value.")
    return Spaces(observation, action)


def describe_actions(space: spaces.Space[Any]) -> ActionSpec:
    if not isinstance(space, spaces.Box) or space.low.dtype.kind != "f" or not space.low.size:
        nested = isinstance(space, spaces.Dict | spaces.Tuple)
        remedy = (
            "Join its parts into one Box with a gymnasium.ActionWrapper."
            if nested
            else "For discrete actions use a continuous version of the task, or another "
            "algorithm such as DQN or PPO."
        )
        raise UsageError(
            f"SAC needs continuous actions, a Box of floats, but the action space is {space}. "
            + remedy
        )
    low, high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
    if not np.all(np.abs([low, high]) < min(_HUGE, float(np.finfo(space.low.dtype).max))):
        raise UsageError(
            f"The action space {space} is unbounded, or bounded only by a stand-in for infinity. "
            "SAC spreads its actions over the whole range: set low and high to the real limits."
        )
    return ActionSpec(space.shape, space.low.dtype.name, tuple(low.tolist()), tuple(high.tolist()))


def describe_observations(space: spaces.Space[Any]) -> ObservationSpec:
    return ObservationSpec(tuple(_parts(space, ())))


def unflatten(space: spaces.Space[Any], flat: Observation) -> Any:
    """A flat observation in the form that the environment gave it."""
    return spaces.unflatten(space, flat.copy())


def batch_of(space: spaces.Space[Any], flat: Observation) -> Any:
    items = [unflatten(space, row) for row in flat]
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


def _parts(space: spaces.Space[Any], path: tuple[str | int, ...]) -> Iterator[Part]:
    if isinstance(space, spaces.Dict):
        for key, inner in space.spaces.items():
            yield from _parts(inner, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, inner in enumerate(space.spaces):
            yield from _parts(inner, (*path, index))
    elif isinstance(space, spaces.Box) and _is_image(space):
        raise UsageError(
            f"{Part(path, 'box').name} is an image of shape {space.shape}, and the networks have "
            "no convolutions. Observe the state instead, or encode the image in a wrapper."
        )
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        dtype = {"bool": "uint8", "uint8": "uint8", "int8": "int8"}.get(str(space.dtype), "float32")
        yield Part(path, "box", _ints(space.shape), dtype=dtype)
    elif isinstance(space, spaces.Discrete):
        yield Part(path, "discrete", (), _ints(space.n), _ints(space.start), dtype="uint8")
    elif isinstance(space, spaces.MultiDiscrete):
        yield Part(
            path,
            "discrete",
            _ints(space.shape),
            _ints(space.nvec),
            _ints(space.start),
            dtype="uint8",
        )
    elif isinstance(space, spaces.Text):
        alphabet = "".join(space.character_list)
        yield Part(path, "text", counts=(space.max_length,), characters=alphabet)
    elif isinstance(space, spaces.OneOf):
        yield Part(path, "one_of", options=tuple(map(describe_observations, space.spaces)))
    else:
        raise UsageError(
            f"{Part(path, 'box').name} has the space {space}, which has no fixed size. "
            "Pad it to a Box with a gymnasium.ObservationWrapper."
        )


def _ints(values: Any) -> tuple[int, ...]:
    return tuple(int(value) for value in np.ravel(values))


def _is_image(box: spaces.Box) -> bool:
    """Bytes in three dimensions, or a large grid of intensities. Small matrices are not."""
    if len(box.shape) >= 3 and box.dtype == np.uint8 and np.all(box.high == 255):
        return True
    intensities = np.all(box.low == 0) and (np.all(box.high == 1) or np.all(box.high == 255))
    return bool(len(box.shape) >= 2 and box.low.size >= 1024 and intensities)
