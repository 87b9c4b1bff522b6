"""The id under which a function given to `train` is recorded: `<name#digest>`.

Two lambdas have one name, as has a method of two objects, and a report must not pool them. The
digest is of the function's code and of the values that it uses from outside.
"""

import inspect
import re
import zlib
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from sac_cli.envs.layers import is_framework

_DEEPEST = 8  # Attributes and containers between the function and a value that counts.


def function_id(function: Any) -> str:
    used = _used_by(function)
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    if not used:
        return f"<{name}>"
    text = re.sub(r" at 0x[^>]*", "", repr(_spelt_out(used, {id(function)}, _DEEPEST)))
    return f"<{name}#{zlib.crc32(text.encode(errors='replace')):08x}>"


def _used_by(function: Any) -> list[Any]:
    if isinstance(function, partial):
        return [function.args, function.keywords, *_used_by(function.func)]
    if inspect.ismethod(function):
        return [function.__self__, *_used_by(function.__func__)]
    if inspect.isfunction(function):
        code, outside = function.__code__, inspect.getclosurevars(function)
        used = [code.co_code, code.co_names, code.co_consts, function.__defaults__]
        used += sorted({**outside.globals, **outside.nonlocals}.items())
        return used + sorted((function.__kwdefaults__ or {}).items())
    if inspect.isclass(function):  # One that a function has defined may use that one's variables.
        is_local = "<locals>" in function.__qualname__
        methods = filter(inspect.isfunction, vars(function).values()) if is_local else ()
        return [inspect.getclosurevars(method).nonlocals for method in methods]
    return [_attributes(function)]


def _spelt_out(value: Any, seen: set[int], depth: int) -> Any:
    """A stand-in whose `repr` shows all of the value. An object's own shows only its address, and
    a long array's only its ends."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, zlib.crc32(value.tobytes())
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _spelt_out(value.co_consts, seen, depth)
    if not depth or id(value) in seen or inspect.ismodule(value):
        return value if inspect.ismodule(value) else type(value).__name__
    inside = partial(_spelt_out, seen=seen | {id(value)}, depth=depth - 1)
    if isinstance(value, dict):
        return {key: inside(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(inside, value)) if isinstance(value, list) else tuple(map(inside, value))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, map(inside, value)))
    if inspect.isroutine(value) or isinstance(value, partial):
        is_the_users = not is_framework(getattr(value, "__module__", None) or "builtins")
        return (value.__class__.__name__, inside(_used_by(value))) if is_the_users else value
    if not inspect.isclass(value) and (attributes := _attributes(value)):
        return type(value).__name__, inside(attributes)
    return value


def _attributes(value: Any) -> dict[str, Any]:
    names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
    return {name: getattr(value, name, None) for name in names}
