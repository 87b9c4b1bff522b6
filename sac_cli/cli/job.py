"""The process of a sweep's job: `python -m sac_cli.cli.job PARENT GO_FILE` and sac-train's own.

It saves and stops once that process or that file is gone. A pipe would tell both, but on Windows a
thread that reads one can hang the import of NumPy.
"""

import signal
import sys
import threading
from pathlib import Path

from sac_cli.cli.console import conceal_secrets
from sac_cli.cli.train import main
from sac_cli.processes import await_end
from sac_cli.sweeps.job import DISK_FULL


def _stop_when_told(parent: int, go_file: Path) -> None:
    await_end(parent, or_until=lambda: not go_file.exists())
    go_file.unlink(missing_ok=True)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A launcher may have set it to be ignored.
    told_by = int(sys.argv.pop(1)), Path(sys.argv.pop(1))
    threading.Thread(target=_stop_when_told, args=told_by, daemon=True).start()
    conceal_secrets()
    main(DISK_FULL)
