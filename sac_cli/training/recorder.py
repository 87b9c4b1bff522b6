"""The listener that writes a run's files."""

from datetime import datetime
from pathlib import Path

from sac_cli.config import Config
from sac_cli.envs.spaces import Spaces
from sac_cli.errors import UsageError
from sac_cli.learners.backends import Backend
from sac_cli.runs.checkpoint import Checkpoint
from sac_cli.runs.directory import RunDirectory
from sac_cli.runs.tables import EVAL_COLUMNS, METRICS_COLUMNS, Table, is_appendable
from sac_cli.runs.tensorboard import EventFile
from sac_cli.state import State, Weights
from sac_cli.training.events import Listener, Row


class Recorder(Listener):
    def __init__(self, directory: RunDirectory, config: Config, spaces: Spaces) -> None:
        self._directory, self._config, self._spaces = directory, config, spaces
        self._saved_rows = {"train": 0, "eval": 0}

    def started(self, config: Config, directory: Path, backend: Backend, step: int) -> None:
        run, info = self._directory, [f"info/{name}" for name in config.env.log_info]
        self._tables = {
            "train": Table(run.metrics, [*METRICS_COLUMNS, *info], self._saved_rows["train"]),
            "eval": Table(run.evaluations, [*EVAL_COLUMNS, *info], self._saved_rows["eval"]),
        }
        paths = {section: table.path for section, table in self._tables.items()}
        self._events = EventFile(run.tensorboard, paths)
        run.checkpoints.mkdir(exist_ok=True)
        self.noted(
            f"Training {config.algo} on {config.env.id} from step {step} to {config.total_steps}. "
            f"Backend: {backend.name} ({backend.reason})."
        )

    def measured(self, row: Row) -> None:
        self._append("train", row)

    def evaluated(self, row: Row) -> None:
        self._append("eval", row)
        self.noted("Step {step}: evaluation return {return_mean:.6g}.".format_map(row))

    def improved(self, weights: Weights, step: int) -> None:
        self.write_checkpoint(self._directory.best, weights, step)

    def noted(self, text: str) -> None:
        with self._directory.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {text}\n")

    def write_checkpoint(self, path: Path, weights: Weights, step: int) -> None:
        Checkpoint(self._config, self._spaces, step, weights).write(path)

    def state(self) -> State:
        """A save counts on these rows, so they are forced to the disk first."""
        for table in self._tables.values():
            table.sync()
        return {section: table.rows for section, table in self._tables.items()}

    def load_state(self, state: State) -> None:
        for path in filter(Path.exists, (self._directory.metrics, self._directory.evaluations)):
            if not is_appendable(path):
                raise UsageError(
                    f"{path} is no longer as the run wrote it; a spreadsheet may have saved it. "
                    "Restore it, or move it away to resume without its rows."
                )
        self._saved_rows = {section: int(state[section]) for section in self._saved_rows}

    def _append(self, section: str, row: Row) -> None:
        self._tables[section].append(row)
        self._events.append(section, row)
