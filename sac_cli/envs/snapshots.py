"""What an environment carries from one episode to the next, through its optional two methods.

`state_dict()` gives that state and `load_state_dict(state)` takes it back, on the environment or
on any of its wrappers. A snapshot is those states as JSON, so it is stored and loaded as data.
"""

import base64
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from sac_cli.envs.faults import BrokenContract, users_code
from sac_cli.envs.layers import is_framework

_METHODS = ("state_dict", "load_state_dict")


def stateful(layers: Sequence[Any]) -> list[Any]:
    """Those that have the methods. A torch module's are about its weights, which are not state."""
    found = []
    for layer in layers:
        methods = [getattr(type(layer), name, None) for name in _METHODS]
        own = [m is not None and not m.__module__.startswith("torch.") for m in methods]
        if own == [False, True]:
            raise BrokenContract(
                f"{type(layer).__name__} has load_state_dict but no state_dict. Give it both."
            )
        if all(own):
            found.append(layer)
    return found


def unsaved(layers: Sequence[Any]) -> str | None:
    """The name of a layer that may carry something over a reset, and lacks the methods.

    Gymnasium's own environments and wrappers are known not to, unless given a user's function.
    """
    saved = stateful(layers)
    for layer in reversed(layers):
        code = [type(layer), *filter(None, [vars(layer).get("func")])]
        is_known = all(is_framework(getattr(each, "__module__", "")) for each in code)
        if not is_known and not any(layer is each for each in saved):
            return type(layer).__name__
    return None


def take(layers: Sequence[Any]) -> bytes:
    if not layers:
        return b""
    with users_code("in state_dict"):
        states = [layer.state_dict() for layer in layers]
    return json.dumps([_encode(state) for state in states]).encode()


def restore(layers: Sequence[Any], snapshot: bytes) -> None:
    """A snapshot from before the environment had these methods restores nothing."""
    states = json.loads(snapshot or b"[]")
    if len(states) == len(layers):
        with users_code("in load_state_dict"):
            for layer, state in zip(layers, states, strict=True):
                layer.load_state_dict(_decode(state))


def _encode(value: Any) -> Any:
    """Anything but a list or a plain value becomes `{kind: contents}`."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        data = base64.b64encode(value.tobytes()).decode()
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: [value.dtype.str, value.shape, data]}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [_encode(item) for item in value]}
    if isinstance(value, dict):
        return {"dict": [[_encode(key), _encode(item)] for key, item in value.items()]}
    raise BrokenContract(
        f"The environment's state_dict holds a {type(value).__name__}, which is not data. Return "
        "numbers, text and NumPy arrays, in lists, tuples and dicts."
    )


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind in ("tuple", "dict"):
        return {"tuple": tuple, "dict": dict}[kind](_decode(contents))
    dtype, shape, data = contents
    array = np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
    return array if kind == "array" else array[()]
