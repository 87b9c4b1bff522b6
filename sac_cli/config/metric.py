"""What "best" is judged by: a column of eval.csv, and whether lower is better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sac_cli.config.rules import Wanted

_COLUMNS = {"return": "return_mean", "success_rate": "success_rate", "length": "length_mean"}
_OTHER_NAMES = {"success": "success_rate", "episode_length": "length", "reward": "return"}
_OTHER_NAMES |= {column: name for name, column in _COLUMNS.items()}


@dataclass(frozen=True)
class Metric:
    name: str = "return"
    sign: int = 1

    @staticmethod
    def parse(text: Any) -> "Metric":
        written = text.removeprefix("max:") if isinstance(text, str) else ""
        name = written.removeprefix("min:")
        if _OTHER_NAMES.get(name, name) not in _COLUMNS and not name.startswith("info/"):
            raise Wanted("return, success_rate, length or info/NAME, after min: if lower is better")
        return Metric(_OTHER_NAMES.get(name, name), 1 if name == written else -1)

    def __str__(self) -> str:
        return "min:" * (self.sign < 0) + self.name

    @property
    def column(self) -> str:
        return _COLUMNS.get(self.name, self.name)

    @property
    def title(self) -> str:
        name = "success rate" if self.name == "success_rate" else self.name
        return name + " (lower is better)" * (self.sign < 0)

    def of(self, row: Mapping[str, Any]) -> float | None:
        value = row.get(self.column)
        return float(value) if value is not None and math.isfinite(value) else None

    def merit(self, score: Mapping[str, Any]) -> tuple[float, float]:
        """For comparing evaluations by their `metric`. The `return` breaks a tie."""
        value = score["metric"]
        return -math.inf if value is None else self.sign * value, score["return"]


def metric_name(value: Any) -> str:
    return str(Metric.parse(value))
