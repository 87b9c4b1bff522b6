"""When a run finishes before its `total_steps`."""

from collections.abc import Mapping
from typing import Any

from sac_cli.config.schema import StopConfig

BY_CALLBACK = "callback"


def met(stop: StopConfig, evaluation: Mapping[str, Any], seconds: float) -> str | None:
    """The setting whose condition holds, given the latest evaluation."""
    reached = (
        ("stop.at_return", stop.at_return, evaluation.get("return")),
        ("stop.at_success", stop.at_success, evaluation.get("success_rate")),
        ("stop.after_minutes", stop.after_minutes, seconds / 60),
    )
    for key, limit, value in reached:
        if limit is not None and value is not None and value >= limit:
            return key
    return None
