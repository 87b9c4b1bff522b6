"""Writing files so that a crash at any moment leaves either the old one or the new one."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from sac_cli.errors import UsageError
from sac_cli.state import State

# Of checkpoints, saves and summaries alike. Raise it, with a migration, when one of them changes.
FORMAT_VERSION = 2

_METADATA_KEY = "sac_cli"
_MAX_HEADER_BYTES = 16_000_000


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # The new name survives a power cut only once its directory is synced.
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


def write_tensors(path: Path, tensors: dict[str, np.ndarray], metadata: dict[str, Any]) -> None:
    header = {_METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **metadata})}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, header))


def read_metadata(path: Path) -> dict[str, Any]:
    """Reads only the header, so a wrong file is refused quickly whatever its size."""
    try:
        with path.open("rb") as raw:
            if int.from_bytes(raw.read(8), "little") > _MAX_HEADER_BYTES:
                raise UsageError(f"{path} is not a safetensors file written by sac-train.")
        with safetensors.safe_open(path, "np") as file:
            metadata = dict(json.loads((file.metadata() or {})[_METADATA_KEY]))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from None
    except safetensors.SafetensorError as error:
        raise UsageError(
            f"{path} is cut off or damaged ({error}). Copy it again from where it was written."
        ) from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise UsageError(f"{path} is a safetensors file, but not one from sac-train.") from None
    check_version(path, metadata.get("format_version"))
    return metadata


def check_version(path: Path, version: Any) -> None:
    if type(version) is not int or version < 1:
        raise UsageError(f"{path} has no format version, so it is not from sac-train.")
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this "
            "release reads. Upgrade sac-cli."
        )


def write_state(path: Path, state: State) -> None:
    """Arrays become tensors, named by their paths, and the rest becomes JSON."""
    tensors: dict[str, np.ndarray] = {}
    write_tensors(path, tensors, {"state": _move_arrays(state, "", tensors)})


def _move_arrays(level: State, prefix: str, tensors: dict[str, np.ndarray]) -> State:
    rest = {}
    for key, value in level.items():
        if isinstance(value, np.ndarray):
            tensors[prefix + key] = value
        elif isinstance(value, dict):
            rest[key] = _move_arrays(value, f"{prefix}{key}/", tensors)
        else:
            rest[key] = value
    return rest


def read_state(path: Path) -> State:
    state: State = read_metadata(path)["state"]
    for name, tensor in safetensors.numpy.load_file(path).items():
        *parents, key = name.split("/")
        level = state
        for parent in parents:
            level = level[parent]
        level[key] = tensor
    return state
