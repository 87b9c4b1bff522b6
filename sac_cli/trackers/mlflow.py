"""MLflow. Its own variables, such as MLFLOW_TRACKING_URI and MLFLOW_EXPERIMENT_NAME, hold."""

import os
import re
import time
from collections.abc import Sequence
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from sac_cli.storage.locks import locked
from sac_cli.storage.tables import Scalars
from sac_cli.trackers.client import TrackedRun

_STATUSES = {"finished": "FINISHED", "failed": "FAILED"}


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)


class Client:
    def __init__(self, run: TrackedRun, known: str | None) -> None:
        # The jobs of a sweep take turns to make the store, the experiment and their parent.
        with locked((run.sweep or run.directory) / ".mlflow.lock", seconds=600):
            self._client = MlflowClient()
            self.id = known if known and self._has(known) else self._create(run)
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
            return bool(self._client.get_run(run_id))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return False

    def _create(self, run: TrackedRun) -> str:
        client, name = self._client, os.environ.get("MLFLOW_EXPERIMENT_NAME", "sac-cli")
        found = client.get_experiment_by_name(name)
        experiment, tags = found.experiment_id if found else client.create_experiment(name), {}
        if run.sweep:
            if not ((file := run.sweep / "mlflow_run").exists() and self._has(file.read_text())):
                parent = client.create_run(experiment, run_name=run.group).info.run_id
                client.set_terminated(parent)
                file.write_text(parent)
            tags["mlflow.parentRunId"] = file.read_text()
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
