"""Writing a policy in the format that the file's ending asks for."""

import json
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from sac_cli.agent.policy import Policy
from sac_cli.atomic import write_atomically
from sac_cli.envs import ids
from sac_cli.errors import UsageError, missing_extra
from sac_cli.exporters import interface
from sac_cli.storage.checkpoint import Checkpoint

_OURS = b"/* A policy from sac-export."


def about(saved: Checkpoint) -> dict[str, str]:
    """What the policy expects of its task. Arguments are left out, since they may be secret."""
    env, wrappers = saved.config.env, map(ids.wrapper_name, saved.config.env.wrappers)
    return {
        "task": ids.identity(env.id),
        "step": str(saved.step),
        "action_repeat": str(env.action_repeat),
        "wrappers": json.dumps([*map(ids.identity, wrappers)]),
    }


def export(
    policy: Policy, path: Path, facts: dict[str, str] | None = None, overwrite: bool = True
) -> list[str]:
    """Returns what to tell the user."""
    suffix = path.suffix.lower()
    if suffix not in (".onnx", ".c") or path.is_dir():
        raise UsageError(f"out={path} must name a file that ends in .onnx or .c.")
    files, lines = (_c if suffix == ".c" else _onnx)(policy, path, facts or {})
    for file in filter(Path.is_file, files):
        if not overwrite and file.read_bytes() != files[file]:
            raise UsageError(
                f"{file} holds another policy. Name a new out=, or out={file} to replace it."
            )
        if suffix == ".c" and not file.read_bytes().startswith(_OURS):
            raise UsageError(f"{file} is there, and is not from sac-export. Choose another out=.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            write_atomically(file, content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another out=.") from None
    return [f"Wrote {' and '.join(map(str, files))}", *lines, *_expectations(facts or {})]


def _onnx(policy: Policy, path: Path, facts: dict[str, str]) -> tuple[dict[Path, bytes], list[str]]:
    if not all(map(find_spec, ("onnx", "onnxruntime"))):
        raise missing_extra("sac-export", "export")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Else its import reports to its makers.
    from sac_cli.exporters import onnx

    content = onnx.model(policy, facts).SerializeToString()
    checked = f"Checked with onnxruntime: within {onnx.check(content, policy):.1g} of the policy."
    return {path: content}, [*interface.describe(policy), checked]


def _c(policy: Policy, path: Path, facts: dict[str, str]) -> tuple[dict[Path, bytes], list[str]]:
    from sac_cli.exporters import c

    signature = f"int {path.stem}(const float *observation, float *action);"
    statuses = "It returns 0, or 1 for an input that is not finite"
    if policy.trained_range:
        statuses += ", or 2 for one far outside its trained range"
    return c.files(policy, path, facts), [signature, *c.describe(policy), f"{statuses}."]


def _expectations(facts: dict[str, str]) -> Iterator[str]:
    if wrappers := json.loads(facts.get("wrappers", "[]")):
        yield f"It does not hold the wrappers. It takes what they give: {', '.join(wrappers)}."
    if (repeat := facts.get("action_repeat", "1")) != "1":
        yield f"Hold each action for {repeat} steps of the simulator."
