"""Stopping a run whose environment does not return.

A stop request waits for the step in progress. If that hangs, the main thread is first interrupted
with an exception. Compiled code or a bare `except` may be deaf to that, so at last another thread
saves the run and ends the process. While the environment has its turn the run's state is whole.
"""

import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FrameType
from typing import Self

import psutil

from sac_cli.processes import STOP_SIGNALS, kill_family
from sac_cli.runs.signals import StopRequest
from sac_cli.training.loop import Stopped

SECONDS_FOR_A_STEP, SECONDS_TO_UNWIND = 8.0, 5.0


class Hung(Stopped):
    """Raised inside the environment's code."""


class Watchdog(StopRequest):
    def __init__(self, spared: Iterable[psutil.Process]) -> None:
        """`spared` are the caller's own processes, from before the run."""
        super().__init__()
        self._spared = set(spared)
        self.last_resort: Callable[[int], object] = lambda _: None  # Is given the signal.
        self.has_begun = False  # Before that there is nothing to save, and no reason to wait.
        self._overdue, self._done = False, threading.Event()

    def __enter__(self) -> Self:
        super().__enter__()
        if self._earlier:
            # Python runs handlers only in the main thread, but tells of a signal here at once.
            self._bell, self._clapper = socket.socketpair()
            self._clapper.setblocking(False)
            self._earlier_wakeup = signal.set_wakeup_fd(self._clapper.fileno())
            self._thread = threading.Thread(target=self._watch, daemon=True)
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._earlier:
            self._done.set()
            signal.set_wakeup_fd(self._earlier_wakeup)
            self._clapper.send(b"\0")
            self._thread.join()
            self._bell.close()
            self._clapper.close()
        super().__exit__()
        if self._overdue:
            self._kill_simulators()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if not self.has_begun:
            self._overdue, self.signal = True, number
            raise Hung
        impatient = self._overdue or self.signal == number == signal.SIGINT
        if impatient and _in_environment(frame):
            self._overdue, self.signal = True, self.signal or number
            raise Hung
        if not self._overdue:
            super()._handle(number, frame)

    def _watch(self) -> None:
        while (number := self._bell.recv(1)[0]) not in STOP_SIGNALS:
            if self._done.is_set():
                return
        main = threading.main_thread().ident
        assert main is not None
        if self._done.wait(SECONDS_FOR_A_STEP):
            return
        while True:
            if _in_environment(sys._current_frames()[main]):
                if self._overdue:
                    break
                self._overdue = True
                if hasattr(signal, "pthread_kill"):
                    signal.pthread_kill(main, number)
            if self._done.wait(SECONDS_TO_UNWIND if self._overdue else 0.1):
                return
        try:
            self.last_resort(number)
        finally:
            self._kill_simulators()
            os._exit(128 + number)

    def _kill_simulators(self) -> None:
        with suppress(psutil.Error):
            for child in set(psutil.Process().children()) - self._spared:
                kill_family(child.pid)


def _in_environment(frame: FrameType | None) -> bool:
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(frame))
    return any(name in ("sac_cli.envs.adapter", "sac_cli.envs.subprocesses") for name in modules)
