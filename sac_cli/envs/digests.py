"""Digests of Python objects, to notice that one has changed. Nothing is ever unpickled."""

import hashlib
import pickle
import random
from contextlib import suppress
from typing import Any

import numpy as np

from sac_cli.envs.layers import layers_of

_DEEPEST = 3  # Attributes between a layer and a value, through objects that do not pickle.


def pickled_digest(value: Any) -> bytes | None:
    """None if the value does not pickle."""
    with suppress(Exception):  # Pickling runs the user's code, which may raise anything.
        pickle.Pickler(digest := _Digest()).dump(value)
        return digest.sum.digest()
    return None


def instance_digest(env: Any) -> list[Any]:
    """Of the attributes of an environment and its wrappers, and of the global generators."""
    generators = pickled_digest((np.random.get_state(), random.getstate()))
    return [generators, *(_of_attributes(layer, _DEEPEST) for layer in layers_of(env))]


def _of_attributes(holder: Any, depth: int) -> dict[str, Any]:
    attributes = dict(getattr(holder, "__dict__", {})) if depth else {}
    return {
        name: pickled_digest(value) or _of_attributes(value, depth - 1)
        for name, value in attributes.items()
    }


class _Digest:
    def __init__(self) -> None:
        self.sum = hashlib.sha256()
        self.write = self.sum.update
