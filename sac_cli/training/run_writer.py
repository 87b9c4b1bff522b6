"""The listener that writes a run's files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from sac_cli.agent.spec import AgentSpec
from sac_cli.collection.evaluation import ABSENT_INFO_NOTE
from sac_cli.config import Config
from sac_cli.errors import UsageError, conceal
from sac_cli.learners.backends import Backend
from sac_cli.state import State, Weights
from sac_cli.storage.checkpoint import Checkpoint
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.tables import (
    EVAL_COLUMNS,
    LOGGED_COLUMNS,
    METRICS_COLUMNS,
    Scalars,
    Table,
    is_appendable,
    read_scalars,
)
from sac_cli.storage.tensorboard import EventFile
from sac_cli.training.events import Listener, Row


class RunWriter(Listener):
    """A table or a log that cannot be written gets a note, and the run goes on."""

    def __init__(
        self, directory: RunDirectory, config: Config, spec: AgentSpec, note: Callable[[str], None]
    ) -> None:
        self._directory, self._config, self._spec, self._note = directory, config, spec, note
        info = [f"info/{name}" for name in config.env.log_info]
        self._tables = {
            "train": Table(directory.metrics, [*METRICS_COLUMNS, *info]),
            "eval": Table(directory.evaluations, [*EVAL_COLUMNS, *info]),
        }
        self._logged = Table(directory.logged, LOGGED_COLUMNS)  # It joins them once it has a row.
        self._events: EventFile | None = None

    def started(self, config: Config, directory: Path, backend: Backend, step: int) -> None:
        for table in self._tables.values():
            table.open()
        self._directory.checkpoints.mkdir(exist_ok=True)
        self.noted(
            f"Training {config.algo} on {config.env.id} from step {step} to {config.total_steps}. "
            f"Backend: {backend.name} ({backend.reason})."
        )
        self.flush()
        with self._noting_failure(self._directory.tensorboard):
            self._events = EventFile(
                self._directory.tensorboard, step, read_scalars(self._directory)
            )

    def log(self, step: int, name: str, value: float) -> None:
        if "logged" not in self._tables:
            self._tables["logged"] = self._logged
            self._logged.open()
        self._append("logged", {"step": step, "name": name, "value": value})

    def close(self) -> None:
        if self._events:
            with self._noting_failure(self._directory.tensorboard):
                self._events.close()
            self._events = None

    def measured(self, row: Row) -> None:
        for name in self._config.env.log_info:
            if row["episodes"] and f"info/{name}" not in row:
                self._note(ABSENT_INFO_NOTE.format(name))
        self._append("train", row)

    def evaluated(self, row: Row) -> None:
        self._append("eval", row)
        config = self._config
        if config.metric.of(row) is None:
            self._note(f"The evaluation has no {config.metric.name}, so the return has to decide.")
        if config.stop.at_success and row["success_rate"] is None:
            self._note("stop.at_success cannot be met: `info` has no is_success or success.")
        mark = " (cut off)" if row["cut_off"] else ""
        self.noted(f"Step {row['step']}: evaluation return {row['return_mean']:.6g}{mark}.")

    def improved(self, best: State) -> None:
        score = {key: best[key] for key in ("return", "cut_off", "metric")}
        self.write_checkpoint(self._directory.best, best["weights"], best["step"], score)

    def noted(self, text: str) -> None:
        log = self._directory.log
        with suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {conceal(text)}\n")

    def write_checkpoint(
        self, path: Path, weights: Weights, step: int, score: State | None = None
    ) -> None:
        Checkpoint(self._config, self._spec, step, weights, score).write(path)

    def flush(self, last_try: bool = False) -> None:
        """At the `last_try`, rows that a file still refuses go into another."""
        for table in self._tables.values():
            with self._noting_failure(table.path):
                try:
                    table.flush(sync=True)
                except PermissionError:
                    if not last_try:
                        raise
                    copy = table.write_beside()
                    self._note(
                        f"{table.path} cannot be written, so all its rows are in {copy.name}."
                    )

    def state(self) -> State:
        """A save counts on these rows, so they are forced to the disk first."""
        self.flush()
        return {section: table.state() for section, table in self._tables.items()}

    def load_state(self, state: State) -> None:
        if "logged" in state:
            self._tables["logged"] = self._logged
        for section, table in self._tables.items():
            if table.path.exists() and not is_appendable(table.path):
                raise UsageError(
                    f"{table.path} is no longer as the run wrote it; a spreadsheet may have saved "
                    "it. Restore it, or move it away to resume without its rows."
                )
            table.load_state(state[section])

    def _append(self, section: str, row: Row) -> None:
        with self._noting_failure(self._tables[section].path):
            self._tables[section].append(row)
        if self._events:
            with self._noting_failure(self._directory.tensorboard):
                self._events.append(*Scalars.of(section, row))

    @contextmanager
    def _noting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = getattr(error, "strerror", None) or repr(error)
            self._note(f"Cannot write {path}: {reason}. The run goes on.")
