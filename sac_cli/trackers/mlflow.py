"""MLflow. Its own variables, such as MLFLOW_TRACKING_URI and MLFLOW_EXPERIMENT_NAME, hold."""

import os
import re
import time
from collections.abc import Sequence
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from sac_cli.errors import UsageError
from sac_cli.storage.locks import locked
from sac_cli.storage.tables import Scalars
from sac_cli.trackers.client import TrackedRun

_STATUSES = {"finished": "FINISHED", "failed": "FAILED"}
_LONGEST_NAME = 249


def _key(name: str) -> str:
    """MLflow takes a name for a path, and refuses a whole batch for one that is no plain path."""
    parts = re.sub(r"[^\w./ -]", "_", name)[:_LONGEST_NAME].split("/")
    return "/".join("_" if part in ("", ".", "..") else part for part in parts)[:_LONGEST_NAME]


class Client:
    place = ""  # A run's id is its own in all experiments.

    def __init__(self, run: TrackedRun, known: str | None) -> None:
        # The jobs of a sweep take turns to make the store, the experiment and their parent.
        with locked((run.sweep or run.directory) / ".mlflow.lock", seconds=600):
            self._client = MlflowClient()
            asked = os.environ.get("MLFLOW_RUN_ID")
            if asked and not run.sweep:
                self.id = asked
            else:
                self.id = known if known and self._has(known) else self._create(run, asked)
        self._client.update_run(self.id, status="RUNNING", name=run.name)
        logged = self._client.get_run(self.id).data.params
        settings = {_key(key): str(value) for key, value in run.settings.items()}
        self._client.log_batch(
            self.id,
            params=[Param(key, text) for key, text in settings.items() if key not in logged],
            # A parameter cannot change, so what a resume has changed becomes a tag.
            tags=[RunTag(k, text) for k, text in settings.items() if logged.get(k, text) != text],
        )

    def _has(self, run_id: str) -> bool:
        try:
            return bool(self._client.get_run(run_id).info.lifecycle_stage == "active")
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return False

    def _experiment(self) -> str:
        client, name = self._client, os.environ.get("MLFLOW_EXPERIMENT_NAME")
        if not name and (asked := os.environ.get("MLFLOW_EXPERIMENT_ID")):
            found = client.get_experiment(asked)
        elif not (found := client.get_experiment_by_name(name or "sac-cli")):
            return str(client.create_experiment(name or "sac-cli"))
        if found.lifecycle_stage != "active":
            raise UsageError(
                f"The experiment {found.name} has been deleted. Restore it, or name another with "
                "MLFLOW_EXPERIMENT_NAME."
            )
        return str(found.experiment_id)

    def _create(self, run: TrackedRun, parent: str | None) -> str:
        """A sweep's jobs are children of one run, which is made unless there is a `parent`."""
        client, experiment = self._client, self._experiment()
        if run.sweep and not parent:
            if not ((file := run.sweep / "mlflow_run").exists() and self._has(file.read_text())):
                made = client.create_run(experiment, run_name=run.group).info.run_id
                client.set_terminated(made)
                file.write_text(made)
            parent = file.read_text()
        tags = {"mlflow.parentRunId": parent} if parent else {}
        return str(client.create_run(experiment, tags=tags, run_name=run.name).info.run_id)

    def send(self, rows: Sequence[Scalars]) -> None:
        now = int(1000 * time.time())
        metrics = [
            Metric(_key(tag), x, now, row.step) for row in rows for tag, x in row.values.items()
        ]
        self._client.log_batch(self.id, metrics)

    def finish(self, results: dict[str, Any]) -> None:
        numbers = {key: value for key, value in results.items() if isinstance(value, int | float)}
        self.send([Scalars(results["steps"] or 0, numbers)])
        for key in results.keys() - numbers:
            self._client.set_tag(self.id, key, results[key] or "")
        self._client.set_terminated(self.id, _STATUSES.get(results["status"], "KILLED"))
