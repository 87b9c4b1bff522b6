"""Checkpoints: every network and α, with the settings and spaces that make sense of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors

from sac_cli.agent.policy import Policy
from sac_cli.agent.weights import LOG_ALPHA, weight_shapes
from sac_cli.config import Config
from sac_cli.envs.spaces import Spaces
from sac_cli.errors import UsageError
from sac_cli.runs.directory import RunDirectory
from sac_cli.runs.files import read_metadata, write_tensors
from sac_cli.state import Weights


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    spaces: Spaces
    step: int
    weights: Weights

    @property
    def alpha(self) -> float:
        learned = self.weights.get(LOG_ALPHA)
        return self.config.alpha.value if learned is None else float(np.exp(learned[0]))

    def policy(self) -> Policy:
        return Policy(self.weights, self.spaces)

    def write(self, path: Path) -> None:
        metadata = {"config": self.config.to_dict(), "spaces": self.spaces.to_dict()}
        write_tensors(path, self.weights, metadata | {"step": self.step})


def find_checkpoint(path: Path) -> Path:
    """A file as it is. For a run's directory its best checkpoint, or its last if none is best."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise UsageError(
            f"There is no checkpoint at {path}. Give a .safetensors file or a run's directory."
        )
    run = RunDirectory(path)
    for candidate in (run.best, run.last):
        if candidate.is_file():
            return candidate
    raise UsageError(
        f"{path} holds no checkpoints/best.safetensors or last.safetensors. "
        "Give the directory of one run that has saved, or a .safetensors file."
    )


def read_checkpoint(path: Path) -> Checkpoint:
    """The file is data: nothing in it is unpickled, resolved or imported, or trusted for a size."""
    path = find_checkpoint(path)
    metadata = read_metadata(path)
    try:
        config, step = Config.from_stored(metadata["config"]), int(metadata["step"])
        spaces = Spaces.from_dict(metadata["spaces"])
        expected = weight_shapes(config, spaces.observation.size, spaces.action.size)
    except UsageError as error:
        raise UsageError(f"{path} holds invalid settings. {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        raise _unsound(path, f"its metadata is unreadable ({e!r})") from None

    with safetensors.safe_open(path, "np") as file:
        slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
        found = {name: tuple(part.get_shape()) for name, part in slices.items()}
        for name in sorted(expected.keys() | found.keys()):
            if found.get(name) != expected.get(name) or slices[name].get_dtype() != "F32":
                problem = (
                    f"by its metadata {name} has shape {expected.get(name)} in float32, "
                    f"but the tensor has {found.get(name)}"
                )
                raise _unsound(path, problem)
        weights = {name: file.get_tensor(name) for name in expected}
    for name, values in weights.items():
        if not np.isfinite(values).all():
            raise _unsound(path, f"{name} is not finite")
    return Checkpoint(config, spaces, step, weights)


def _unsound(path: Path, problem: str) -> UsageError:
    return UsageError(f"{path} is not a sound checkpoint: {problem}. Use another copy of it.")
