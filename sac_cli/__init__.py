"""Soft Actor-Critic for Gymnasium environments.

>>> from sac_cli import load_policy, train
>>> summary = train("Pendulum-v1", seed=1)
>>> policy = load_policy(summary["directory"])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sac_cli.errors import RunError, UsageError

if TYPE_CHECKING:
    from sac_cli.api import load_policy, load_runs, train

__all__ = ["RunError", "UsageError", "load_policy", "load_runs", "train"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that `--help` does not wait for it."""
    if name in __all__:
        return getattr(import_module("sac_cli.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
