"""With the arguments RUN PID FILE, it sends a run's rows until that process or file is gone."""

import json
import os
import sys
import threading
from importlib import import_module
from pathlib import Path

from sac_cli.atomic import write_atomically
from sac_cli.errors import UsageError
from sac_cli.processes import await_end
from sac_cli.storage.directory import SWEEP_FILE, RunDirectory
from sac_cli.storage.home import without_home
from sac_cli.storage.locks import locked
from sac_cli.storage.secrets import without_secrets
from sac_cli.storage.tables import Scalars, read_scalars
from sac_cli.trackers.client import Client, TrackedRun

_SECONDS_BETWEEN_LOOKS, _SECONDS_AFTER_THE_END = 5, 600
_RESULTS = (
    *("status", "steps", "seconds", "stopped_by", "best_step"),
    *("final_return", "best_return", "final_metric", "best_metric"),
)


def follow(directory: RunDirectory, ended: threading.Event) -> None:
    config, file = directory.read_config(), directory.path / "tracker.json"
    everywhere = json.loads(file.read_bytes()) if file.exists() else {}
    known = everywhere.setdefault(config.track, {"id": None, "sent": {}})
    sweep = next(
        (path for path in reversed(directory.path.parents) if (path / SWEEP_FILE).is_file()), None
    )
    name = config.name or directory.path.name
    if sweep:
        name = f"{config.name or sweep.name}/{directory.path.relative_to(sweep).as_posix()}"
    settings = without_secrets(without_home(config.settings()))
    run = TrackedRun(directory.path, name, settings, sweep, config.name)
    module = import_module(f"sac_cli.trackers.{config.track}")
    client: Client = module.Client(run, known["id"])
    if (client.id, client.place) != (known["id"], known.get("place", client.place)):
        known |= {"id": client.id, "sent": {}}
    known["place"] = client.place
    is_last = False
    write_atomically(file, json.dumps(everywhere).encode())
    while not is_last:
        is_last = ended.wait(_SECONDS_BETWEEN_LOOKS)
        if rows := _new_rows(directory, known["sent"]):
            client.send(rows)
            known["sent"] |= {tag: row.step for row in rows for tag in row.values}
            write_atomically(file, json.dumps(everywhere).encode())
    summary = directory.read_summary()
    client.finish({key: summary.get(key) for key in _RESULTS})


def _new_rows(directory: RunDirectory, sent: dict[str, int]) -> list[Scalars]:
    """A resume writes the rows after its save again, and those have been sent."""
    rows = (
        Scalars(step, {tag: value for tag, value in values.items() if step > sent.get(tag, -1)})
        for step, values in read_scalars(directory)
    )
    return sorted((row for row in rows if row.values), key=lambda row: row.step)


def _await_the_end(ended: threading.Event) -> None:
    await_end(int(sys.argv[2]), or_until=lambda: not Path(sys.argv[3]).exists())
    ended.set()
    threading.Event().wait(_SECONDS_AFTER_THE_END)
    os._exit(1)


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    directory, ended = RunDirectory(Path(sys.argv[1])), threading.Event()
    threading.Thread(target=_await_the_end, args=(ended,), daemon=True).start()
    try:
        # That of the start before may still send.
        with locked(directory.path / ".tracker.lock", 2 * _SECONDS_AFTER_THE_END):
            follow(directory, ended)
    except UsageError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
