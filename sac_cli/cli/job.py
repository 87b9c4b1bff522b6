"""The process of a sweep's job: sac-train, which stops when its standard input closes."""

import os
import signal
import threading

from sac_cli.cli.console import conceal_secrets
from sac_cli.cli.train import main
from sac_cli.sweeps.job import DISK_FULL


def _stop_with_input(descriptor: int) -> None:
    os.read(descriptor, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A launcher may have set it to be ignored.
    threading.Thread(target=_stop_with_input, args=(os.dup(0),), daemon=True).start()
    conceal_secrets()
    main(DISK_FULL)
