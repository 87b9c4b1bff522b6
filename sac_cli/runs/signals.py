"""Turning Ctrl-C and its kin into a request to stop at the next safe moment."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Self

from sac_cli.processes import STOP_SIGNALS


class StopRequest:
    """While entered, notes the first stop signal. A second Ctrl-C interrupts at once."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._react: Callable[[int], None] = lambda _: None
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # Others cannot have handlers.
            for number in STOP_SIGNALS:
                if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    self._earlier[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def __call__(self) -> bool:
        return self.signal is not None

    @contextmanager
    def calling(self, react: Callable[[int], None]) -> Iterator[None]:
        """It is called with any signal so far, and meanwhile with each. It may raise."""
        before, self._react = self._react, react
        try:
            if self.signal:
                react(self.signal)
            yield
        finally:
            self._react = before

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = self.signal or number
        self._react(number)
