"""Safetensors files with a format version and a checksum: checkpoints, and states."""

import json
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from sac_cli.atomic import write_atomically
from sac_cli.errors import UsageError
from sac_cli.state import State

# Of checkpoints, saves and summaries alike. Raise it, with a migration, when one of them changes.
FORMAT_VERSION = 4

_METADATA_KEY = "sac_cli"
_MAX_HEADER_BYTES = 16_000_000


class Damaged(UsageError):
    remedy = "Copy it again from where it was written."

    def __init__(self, fault: str) -> None:
        super().__init__(f"{fault} {self.remedy}")
        self.fault = fault


class Foreign(Damaged):
    """Another program's file, as far as its beginning shows."""

    remedy = "Give a run's directory, or a file from its checkpoints folder."


def write_tensors(path: Path, tensors: dict[str, np.ndarray], metadata: dict[str, Any]) -> None:
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    metadata = json.loads(json.dumps({"format_version": FORMAT_VERSION, **metadata}))
    header = json.dumps(metadata | {"checksum": _checksum(contiguous, metadata)})
    write_atomically(path, safetensors.numpy.save(contiguous, {_METADATA_KEY: header}))


def _checksum(tensors: dict[str, np.ndarray], metadata: dict[str, Any]) -> int:
    """CRC-32 of all but a checkpoint's settings, which have rules and which people may blank."""
    covered = {key: value for key, value in metadata.items() if key not in ("checksum", "config")}
    checksum = zlib.crc32(json.dumps(covered).encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {tensor.shape}".encode(), checksum)
        checksum = zlib.crc32(tensor.reshape(-1).view(np.uint8).data, checksum)
    return checksum


def verify(path: Path, tensors: dict[str, np.ndarray], metadata: dict[str, Any]) -> None:
    if "checksum" in metadata and metadata["checksum"] != _checksum(tensors, metadata):
        raise Damaged(f"{path} is damaged: its contents do not match its checksum.")


def read_metadata(path: Path) -> dict[str, Any]:
    """Reads only the header, so a wrong file is refused quickly whatever its size."""
    try:
        with path.open("rb") as raw:
            header_length = int.from_bytes(raw.read(8), "little")
            if header_length > _MAX_HEADER_BYTES:
                raise Foreign(f"{path} is {_what_it_is(path)}.")
        with safetensors.safe_open(path, "np") as file:
            metadata = dict(json.loads((file.metadata() or {})[_METADATA_KEY]))
    except FileNotFoundError:
        raise Damaged(f"{path} is missing.") from None
    except OSError as error:
        raise Damaged(f"Cannot read {path}: {error.strerror or error}.") from None
    except safetensors.SafetensorError as error:
        raise Damaged(f"{path} is cut off or damaged ({error}).") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise Foreign(f"{path} is a safetensors file, but not one from sac-train.") from None
    check_version(path, metadata.get("format_version"))
    return metadata


def _what_it_is(path: Path) -> str:
    """Of an archive only the list of names is read."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if "policy.pth" in archive.namelist():
            return "a model of Stable-Baselines3, which sac-cli does not read"
        return "a zip archive, as torch.save also writes, and no checkpoint of sac-train"
    return "not a safetensors file written by sac-train"


def check_version(path: Path, version: Any) -> None:
    if type(version) is not int or version < 1:
        raise Damaged(f"{path} has no format version, so it is not from sac-train.")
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


def read_state(path: Path) -> tuple[State, int]:
    """With its format's version."""
    metadata, tensors = read_metadata(path), safetensors.numpy.load_file(path)
    verify(path, tensors, metadata)
    try:
        state = metadata["state"]
        for name, tensor in tensors.items():
            *parents, key = name.split("/")
            level = state
            for parent in parents:
                level = level[parent]
            level[key] = tensor
    except (LookupError, TypeError):
        raise Damaged(f"{path} is not a save from sac-train.") from None
    return state, metadata["format_version"]
