"""Weights & Biases. Its own variables, such as WANDB_PROJECT and WANDB_MODE, hold."""

import os
import re
import secrets
from collections.abc import Sequence
from typing import Any

import wandb

from sac_cli.storage.tables import Scalars
from sac_cli.trackers.client import TrackedRun


def _asked_id(run: TrackedRun) -> str | None:
    """The jobs of a sweep must not all write to one run, so each adds its own name."""
    if (asked := os.environ.get("WANDB_RUN_ID")) and run.job:
        return f"{asked}-{re.sub(r'[^A-Za-z0-9_.=-]', '-', run.job)}"
    return asked


class Client:
    def __init__(self, run: TrackedRun, known: str | None) -> None:
        self.id = _asked_id(run) or known or secrets.token_hex(8)
        project, name = os.environ.get("WANDB_PROJECT", "sac-cli"), run.name
        if asked := os.environ.get("WANDB_NAME"):
            name = f"{asked}/{run.job}" if run.job else asked
        self._run = wandb.init(
            id=self.id,
            resume=None if "WANDB_RESUME" in os.environ else "allow",
            name=name,
            group=os.environ.get("WANDB_RUN_GROUP", run.group),
            project=project,
            dir=os.environ.get("WANDB_DIR", str(run.directory)),
            # These would describe the follower, and may hold secrets.
            settings=wandb.Settings(
                console="off", disable_git=True, save_code=False, x_disable_meta=True
            ),
        )
        self.place = "nowhere" if self._run.disabled else project
        self._run.config.update(run.settings, allow_val_change=True)
        self._run.define_metric("*", step_metric="step")  # An evaluation may come late.

    def send(self, rows: Sequence[Scalars]) -> None:
        for step, values in rows:
            self._run.log({"step": step} | values)

    def finish(self, results: dict[str, Any]) -> None:
        self._run.summary.update(results)
        self._run.finish(exit_code=int(results.get("status") in ("failed", "running")))
