"""Describing Gymnasium's spaces, with advice for those that cannot be used."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from gymnasium.wrappers import ClipAction

from sac_cli.config import ObservationConfig
from sac_cli.envs.layers import layers_of
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.actions import MOST_CHOICES, ActionPart, ActionSpec
from sac_cli.envs.spaces.images import Image
from sac_cli.envs.spaces.leaves import Keys, name_of, nest, untracked
from sac_cli.envs.spaces.observations import ObservationSpec, Part
from sac_cli.errors import UsageError

Space = spaces.Space[Any]

# No actuator has such a range: bounds this large stand in for infinity.
_HUGE, _HUGE_INTEGER = 1e30, 2**31 - 1
_MOST_LEVELS = 16  # An integer Box with more is an amount to be rounded, and no list of choices.
_DEFAULTS = ObservationConfig()
_WIDEST_PICTURE = 4  # Times its height. A thinner strip may as well be a scan.
_SIDE_OF_A_PICTURE = 32  # A smaller grid of bytes without colours may as well be a table.


def describe(
    env: Any, seen: ObservationConfig = _DEFAULTS, trained_on: ObservationSpec | None = None
) -> Spaces:
    """For networks that exist already, what they were `trained_on` says which parts are images."""
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), spaces.Space):
            raise UsageError(
                f"The environment's {name} is not a Gymnasium space. "
                f"Set self.{name} in its __init__ to one from gymnasium.spaces."
            )
    action = _actions_of(env)
    observation = describe_observations(env.observation_space, seen, trained_on)
    if observation.size == 0:
        raise UsageError("The observation space is empty. Give it at least one value.")
    return Spaces(observation, action)


def _actions_of(env: Any) -> ActionSpec:
    """If they cannot be used, and a wrapper has made them so, the refusal names that wrapper."""
    try:
        return describe_actions(env.action_space)
    except UsageError as refusal:
        for wrapper in layers_of(env)[:-1]:
            if _is_usable(wrapper.env.action_space):
                if isinstance(wrapper, ClipAction):
                    raise UsageError(
                        "The wrapper ClipAction declares the actions unbounded. It is not needed, "
                        "since SAC's actions never leave their bounds: take it out."
                    ) from None
                name = type(wrapper).__name__
                raise UsageError(f"{refusal} That space is the wrapper {name}'s.") from None
        raise


def _is_usable(action_space: Space) -> bool:
    try:
        describe_actions(action_space)
    except UsageError:
        return False
    return True


def leaves(space: Space, path: Keys = ()) -> Iterator[tuple[Keys, Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inside = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, inner in inside:
            yield from leaves(inner, (*path, key))
    else:
        yield path, space


def describe_actions(space: Space) -> ActionSpec:
    spec = ActionSpec(tuple(_action_part(*each) for each in leaves(space)))
    if not spec.parts or not all(part.low for part in spec.parts):
        raise UsageError(f"The action space {space} is empty, or a part of it is. Take that out.")
    if spec.choices > MOST_CHOICES:
        raise UsageError(
            f"The action space has {spec.choices:,} choices, and the limit is {MOST_CHOICES:,}. "
            "Split the decision into several, with a MultiDiscrete: choices add up, and do not "
            "multiply."
        )
    if not space.contains(spec.scale(spec.plain(0, np.ones(spec.choices)))):
        raise UsageError(
            f"The action space {space} has an empty part, or a key that is no text. Change that."
        )
    return spec


def _action_part(path: Keys, space: Space) -> ActionPart:
    low: Any
    high: Any
    if isinstance(space, spaces.Discrete):
        kind, low, high = "discrete", space.start, int(space.start) + int(space.n) - 1
    elif isinstance(space, spaces.MultiDiscrete):
        kind, low, high = "multi_discrete", space.start, space.start - 1.0 + space.nvec
    elif isinstance(space, spaces.MultiBinary):
        kind, low, high = "multi_binary", np.zeros(space.shape), np.ones(space.shape)
    elif isinstance(space, spaces.Box):
        kind, low, high = _kind_of_box(space), space.low, space.high
    elif isinstance(space, spaces.OneOf):
        raise UsageError(
            f"{name_of('action', path)} is a OneOf. Make it a Tuple of a Discrete and all the "
            "options, and let the environment use the one that is chosen."
        )
    else:
        raise UsageError(
            f"{name_of('action', path)} has the space {space}, which has no fixed size. Give it "
            "one with a gymnasium.ActionWrapper, such as a MultiDiscrete for so many tokens."
        )
    low, high = (tuple(np.ravel(bound).astype(float).tolist()) for bound in (low, high))
    return ActionPart(path, kind, _ints(space.shape), str(space.dtype), low, high)


def _kind_of_box(box: spaces.Box) -> str:
    bounds, is_whole = np.array([box.low, box.high], float), box.low.dtype.kind != "f"
    limit = _HUGE_INTEGER if is_whole else min(_HUGE, float(np.finfo(str(box.dtype)).max))
    if not np.all(abs(bounds) < limit) or not box.is_bounded():
        raise UsageError(
            f"The action space {box} is unbounded, or bounded only by a stand-in for infinity. "
            "SAC spreads its actions over the whole range: set low and high to the real limits."
        )
    is_short = np.all(bounds[1] - bounds[0] < _MOST_LEVELS)
    return "multi_discrete" if is_whole and is_short else "continuous"


def describe_observations(
    space: Space, seen: ObservationConfig = _DEFAULTS, trained_on: ObservationSpec | None = None
) -> ObservationSpec:
    known = {part.path: part for part in trained_on.parts} if trained_on else {}
    parts = [
        replace(
            _observation_part(path, inner, seen, known.get(path)),
            critic_only=any(is_below(path, key) for key in seen.critic_only),
        )
        for path, inner in leaves(space)
    ]
    return ObservationSpec(tuple(sorted(parts, key=lambda p: (bool(p.image), p.critic_only))))


def is_below(path: Keys, key: str) -> bool:
    """`key` is one of a Dict's, or with dots one of a Dict within it."""
    names = (".".join(map(str, path[:depth])) for depth in range(1, len(path) + 1))
    return bool(path) and isinstance(path[0], str) and key in names


def _observation_part(
    path: Keys, space: Space, seen: ObservationConfig, known: Part | None
) -> Part:
    if isinstance(space, spaces.Box) and (image := _image(path, space, seen, known)):
        return Part(path, "image", _ints(space.shape), image=image, dtype="uint8")
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        dtype = {"bool": "uint8", "uint8": "uint8", "int8": "int8"}.get(str(space.dtype), "float32")
        return Part(path, "box", _ints(space.shape), dtype=dtype)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = _ints(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        return Part(path, "discrete", _ints(space.shape), counts, _ints(space.start), dtype="uint8")
    if isinstance(space, spaces.Text):
        alphabet = "".join(space.character_list)
        return Part(path, "text", counts=(space.max_length,), characters=alphabet)
    if isinstance(space, spaces.OneOf):
        options = (
            describe_observations(option, ObservationConfig(images=False), stored)
            for option, stored in zip_longest(space.spaces, known.options if known else ())
            if option is not None
        )
        return Part(path, "one_of", options=tuple(options))
    raise UsageError(
        f"{name_of('observation', path)} is a {type(space).__name__}, which has no fixed size. "
        "Leave it out, or pad it to a Box, with an ObservationWrapper in env.wrappers."
    )


def _ints(values: Any) -> tuple[int, ...]:
    return tuple(int(value) for value in np.ravel(values))


def _image(
    path: Keys, box: spaces.Box, seen: ObservationConfig, known: Part | None
) -> Image | None:
    """How this part is scaled down, or None if it is no image."""
    shape = _ints(box.shape)
    if known and known.shape == shape:
        if known.image is None:
            return None
        grid = known.image.grid
    elif len(shape) >= 2 and _is_image(path, box, seen.images):
        grid = Image.grid_of(shape)
    else:
        return None
    black, white = min(float(box.low.min()), 0.0), float(box.high.max())
    if not -_HUGE < black < white < _HUGE:
        raise UsageError(
            f"{name_of('observation', path)} is to be an image, but its bounds do not say which "
            "values are black and white. Give its Box the real low and high."
        )
    sides = min(grid[1], seen.image_size), min(grid[2], seen.image_size)
    return Image(grid, sides, str(box.dtype), black, white)


def _is_image(path: Keys, box: spaces.Box, asked: bool | str | tuple[str, ...]) -> bool:
    if isinstance(asked, bool):
        return asked
    if isinstance(asked, tuple):
        return any(is_below(path, key) for key in asked)
    # Only what is a picture beyond doubt, since scaling down loses detail.
    if box.dtype != np.uint8 or np.any(box.low != 0) or np.any(box.high != 255):
        return False
    _, height, width, _ = Image.grid_of(_ints(box.shape))
    channels = math.prod(box.shape[-3:]) // (height * width)  # Of one frame.
    if min(height, width) >= _SIDE_OF_A_PICTURE:
        return channels <= 4
    return channels == 3 and max(height, width) <= _WIDEST_PICTURE * min(height, width)


def in_its_types(space: Space, observation: Any) -> Any:
    """A copy of the environment's observation, with the arrays that its space promises."""
    if isinstance(space, spaces.Dict):
        return {key: in_its_types(inner, observation[key]) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(in_its_types(inner, observation[i]) for i, inner in enumerate(space))
    if isinstance(space, spaces.Text | spaces.OneOf):
        return deepcopy(observation)
    array = np.array(untracked(observation), space.dtype).reshape(space.shape or ())
    return array[()] if isinstance(space, spaces.Discrete) else array


def batch_of(space: Space, items: Sequence[Any]) -> Any:
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


def encoded_space(shapes: dict[Keys, tuple[int, ...]], images: set[Keys]) -> Space:
    """Of what the user's encoder is given."""

    def wrap(inner: Any) -> Any:
        if isinstance(inner, dict):
            return spaces.Dict([(key, wrap(value)) for key, value in inner.items()])
        return spaces.Tuple(map(wrap, inner)) if isinstance(inner, tuple) else inner

    bounds: dict[Keys, tuple[float, float]] = {
        path: (0, 1) if path in images else (-np.inf, np.inf) for path in shapes
    }
    space: Space = wrap(nest({path: spaces.Box(*bounds[path], shapes[path]) for path in shapes}))
    return space
