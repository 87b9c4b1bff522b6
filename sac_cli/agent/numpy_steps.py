"""The acting policy's steps in NumPy.

On a small network a call of NumPy's costs more than its arithmetic, so each step is looked at once,
and becomes a function that makes as few as it can.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, assert_never

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sac_cli.agent import steps
from sac_cli.agent.normalisation import OBSERVATION_LIMIT
from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN, NORM_EPSILON
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.state import Array

Function = Callable[[NDArray[Any]], Array]
Rng = np.random.Generator | None

# Arrays, since NumPy would convert a number at each call.
_ZERO, _LOWEST, _HIGHEST = (np.array(x, "f4") for x in (0, -OBSERVATION_LIMIT, OBSERVATION_LIMIT))

_ACTIVATIONS: dict[str, Function] = {
    "relu": partial(np.maximum, _ZERO),
    "tanh": np.tanh,
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


def in_turn(described: Sequence[steps.Layer], policy_width: int) -> Function:
    """From a row of the layout, without its mask."""
    functions = [f for step in described for f in _functions(step, policy_width)]
    keeps_digits = described and isinstance(described[0], steps.Standardise | steps.SideBySide)

    def run(x: NDArray[Any]) -> Array:
        x = x if keeps_digits else x.astype(np.float32)
        for function in functions:
            x = function(x)
        return x

    return run


def _functions(step: steps.Layer, policy_width: int) -> list[Function]:
    match step:
        case steps.Linear(weight, bias):
            return [lambda x: x.dot(weight) + bias]
        case steps.Activation():
            return [_ACTIVATIONS[step.name]]
        case steps.Standardise(mean, scale):
            clip = partial(np.maximum, _LOWEST), partial(np.minimum, _HIGHEST)
            return [lambda x: (x - mean).astype(np.float32) * scale, *clip]
        case steps.SideBySide():
            stretches = [(slice(policy_width), step.vectors)]
            stretches += [(camera.columns, its) for camera, its in step.cameras]
            each = [(at, in_turn(its, policy_width)) for at, its in stretches]
            return [lambda x: np.concatenate([run(x[..., at]) for at, run in each], axis=-1)]
        case steps.Pixels(scale, offset):
            return [lambda x: x * scale + offset]
        case steps.Convolve():
            return [partial(_convolve, step)]
        case steps.LayerNorm():
            return [_layer_norm]
        case steps.Own():
            return [step.encoder.run]
        case _:
            assert_never(step)


def _layer_norm(x: Array) -> Array:
    centred: Array = x - x.mean(axis=-1, keepdims=True)
    centred /= np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + NORM_EPSILON)
    return centred


def _convolve(step: steps.Convolve, x: Array) -> Array:
    windows = sliding_window_view(x.reshape(-1, *step.shape), step.weight.shape[2:], (2, 3))
    strided = windows[:, :, :: step.stride, :: step.stride]
    sums = np.tensordot(strided, step.weight, ([1, 4, 5], [1, 2, 3])) + step.bias
    return np.moveaxis(sums, -1, 1).reshape(*x.shape[:-1], -1)


def sample(space: ActionSpec, head: NDArray[Any], mask: Any, rng: Rng) -> Array:
    size = space.continuous
    u = head[..., :size]
    if rng is not None:
        std = np.exp(np.clip(head[..., size : 2 * size], LOG_STD_MIN, LOG_STD_MAX))
        u = u + std * rng.standard_normal(u.shape, np.float32)
    action: Array = np.tanh(u)
    if not space.choices:
        return action
    logits = head[..., 2 * size :]
    if rng is not None:
        logits = logits + rng.gumbel(size=logits.shape).astype(np.float32)
    return np.concatenate([action, space.choose(logits, mask)], axis=-1)
