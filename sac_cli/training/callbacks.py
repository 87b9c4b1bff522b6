"""Calling the user's callbacks, and what they can reach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sac_cli.agent.policy import Policy
from sac_cli.envs.faults import crash
from sac_cli.envs.process_state import ProcessState
from sac_cli.envs.vector import VectorEnv
from sac_cli.errors import CallbackError
from sac_cli.events import Callback, Event
from sac_cli.state import Weights
from sac_cli.storage.tables import as_spreadsheet_text
from sac_cli.training.trainer import Trainer


@dataclass
class RunAccess:
    """`events.Run`"""

    directory: Path
    _trainer: Trainer
    _envs: VectorEnv
    _policy_of: Callable[[Weights], Policy]
    _log: Callable[[int, str, float], None]
    has_steered: bool = False  # Whether a callback may have changed the environment.

    @property
    def step(self) -> int:
        return self._trainer.step

    def log(self, name: str, value: float) -> None:
        self._log(
            self.step, as_spreadsheet_text("custom/" + " ".join(str(name).split())), float(value)
        )

    def policy(self) -> Policy:
        return self._policy_of(self._trainer.weights())

    def get_attr(self, name: str) -> list[Any]:
        return self._on_each("get_attr", name)

    def set_attr(self, name: str, value: Any) -> None:
        self.has_steered = True
        self._on_each("set_attr", name, value)

    def call(self, method: str, *arguments: Any, **keywords: Any) -> list[Any]:
        self.has_steered = True
        return self._on_each("call", method, arguments, keywords)

    def _on_each(self, method: str, *arguments: Any) -> list[Any]:
        try:
            return self._envs.call(method, dict.fromkeys(range(self._envs.copies), arguments))
        finally:
            ProcessState.return_to_caller()


class Callbacks:
    def __init__(self, callbacks: Sequence[Callback], run: RunAccess) -> None:
        self._callbacks, self._run = callbacks, run
        self.ask_to_end = False

    def tell(self, kind: type[Event], *facts: Any) -> None:
        event = kind(self._run, *facts)
        ProcessState.return_to_caller()
        for callback in self._callbacks:
            try:
                answer = callback(event)
            except Exception as error:
                name = getattr(callback, "__name__", type(callback).__name__)
                failure = crash(error, f"on {kind.__name__}", f"The callback {name}")
                raise CallbackError(f"At step {self._run.step:,}: {failure}") from error
            self.ask_to_end |= answer is True or answer is np.True_
