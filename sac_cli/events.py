"""What the callbacks of `train(callbacks=[...])` are called with. See docs/python.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from sac_cli.agent.policy import Policy


class Run(Protocol):
    """What a callback can reach."""

    @property
    def step(self) -> int:
        """The transitions so far, summed over the copies."""

    @property
    def directory(self) -> Path: ...

    def log(self, name: str, value: float) -> None:
        """To logged.csv, TensorBoard and any tracker, as `custom/NAME` at this step."""

    def policy(self) -> Policy:
        """The policy as it is now, in the form that `load_policy` gives."""

    def get_attr(self, name: str) -> list[Any]:
        """That attribute of each copy that trains, or of one of its wrappers."""

    def set_attr(self, name: str, value: Any) -> None: ...

    def call(self, method: str, *arguments: Any, **keywords: Any) -> list[Any]:
        """What that method of each copy returns."""


@dataclass(frozen=True)
class Event:
    run: Run


@dataclass(frozen=True)
class Started(Event):
    """Before the first step, also of a run that is resumed."""


@dataclass(frozen=True)
class Stepped(Event):
    """After a step of every copy, and before the updates that it earns."""


@dataclass(frozen=True)
class EpisodeEnded(Event):
    """After the step that ended a training episode, and before the next one's reset."""

    total_reward: float
    length: int
    success: bool | None
    info: Mapping[str, float]  # By the entries of `env.log_info`.


@dataclass(frozen=True)
class Measured(Event):
    row: Mapping[str, Any]  # Of metrics.csv.


@dataclass(frozen=True)
class Evaluated(Event):
    row: Mapping[str, Any]  # Of eval.csv.
    is_best: bool


@dataclass(frozen=True)
class Finished(Event):
    """After the last evaluation, while the environment is still open."""


Callback = Callable[[Event], object]  # It ends the run by returning True.
