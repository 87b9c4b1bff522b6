"""Checkpoints: every network and α, with the spec and the settings that make sense of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors

from sac_cli.agent.policy import Policy
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import LOG_ALPHA, RANGE, weight_shapes
from sac_cli.config import Config
from sac_cli.errors import UsageError
from sac_cli.state import State, Weights
from sac_cli.storage import migration
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.files import read_metadata, verify, write_tensors
from sac_cli.storage.home import mark_home, with_home


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    spec: AgentSpec
    step: int
    weights: Weights
    score: State | None = None  # Its `return` and `metric`, and whether episodes were `cut_off`.

    @property
    def alpha(self) -> float:
        learned = self.weights.get(LOG_ALPHA)
        return self.spec.temperature.value if learned is None else float(np.exp(learned[0]))

    def policy(self, encoder: str | None = None) -> Policy:
        """`encoder` is imported, so it must be the user's word and not this file's."""
        if self.spec.encoder.kind != "own":
            return Policy(self.spec, self.weights)
        assert encoder is not None
        from sac_cli.agent.own_encoder import OwnEncoder

        return Policy(self.spec, self.weights, OwnEncoder(encoder, self.spec.layout))

    def write(self, path: Path) -> None:
        agent = self.spec.to_dict()
        metadata = {"config": mark_home(self.config.to_stored()), "spaces": agent.pop("spaces")}
        metadata |= {"agent": agent, "step": self.step, "score": self.score}
        write_tensors(path, self.weights, metadata)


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
            return path / candidate.relative_to(run.path)
    raise UsageError(
        f"{path} holds no checkpoints/best.safetensors or last.safetensors. "
        "Give the directory of one run that has saved, or a .safetensors file."
    )


def read_checkpoint(path: Path) -> Checkpoint:
    """The file is data: nothing in it is unpickled, resolved or imported, or trusted for a size."""
    path = find_checkpoint(path)
    metadata = read_metadata(path)
    try:
        config = Config.from_stored(with_home(migration.settings(metadata["config"])))
        step, score = int(metadata["step"]), metadata.get("score")
        if score:
            judged = score["metric"] and float(score["metric"])
            score = {
                "return": float(score["return"]),
                "cut_off": bool(score["cut_off"]),
                "metric": judged,
            }
        spec = AgentSpec.from_dict(migration.agent(metadata, config))
        expected = weight_shapes(spec)
        by_settings = weight_shapes(described := AgentSpec.of(config, spec.spaces, spec.encoder))
        if described.encoder.kind != spec.encoder.kind or described.inputs != spec.inputs:
            raise ValueError("the settings and the agent differ in their inputs")
    except UsageError as error:
        raise UsageError(f"{path} holds invalid settings. {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        raise _unsound(path, f"its metadata is unreadable ({e!r})") from None

    with safetensors.safe_open(path, "np") as file:
        slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
        if slices.keys() & RANGE:
            shapes = dict.fromkeys(RANGE, (spec.spaces.observation.vector_size,))
            expected, by_settings = expected | shapes, by_settings | shapes
        for name, part in slices.items():
            found = tuple(part.get_shape())
            for shape in (expected.get(name), by_settings.get(name)):
                if found != shape or part.get_dtype() != "F32":
                    problem = f"by its metadata {name} has shape {shape} in float32"
                    raise _unsound(path, f"{problem}, but the tensor has {found}")
        stored = {name: file.get_tensor(name) for name in slices}
    weights = migration.weights(stored)
    for name in expected:
        if name not in weights or not np.isfinite(weights[name]).all():
            raise _unsound(path, f"{name} is {'not finite' if name in weights else 'missing'}")
    verify(path, stored, metadata)
    return Checkpoint(config, spec, step, {name: weights[name] for name in expected}, score)


def _unsound(path: Path, problem: str) -> UsageError:
    return UsageError(f"{path} is not a sound checkpoint: {problem}. Use another copy of it.")
