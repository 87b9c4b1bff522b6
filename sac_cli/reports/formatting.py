"""How a figure is spelt, in the terminal and in reports."""

import math

DASH = "–"  # For a figure that does not exist. A zero would be a claim.


def figure(value: float | None) -> str:
    """About four significant digits, in the usual notation where that is short."""
    if value is None or math.isnan(value):
        return DASH
    size = abs(value)
    if 1000 <= size < 1e9:
        return f"{value:,.0f}"
    return f"{value:.1f}" if 100 <= size < 1000 else f"{value:.4g}"


def marked(value: float | None, cut_off: object) -> str:
    """A return, with a mark if we ended its episodes ourselves."""
    return figure(value) + " (cut off)" * bool(cut_off)


def percent(share: float | None) -> str:
    return DASH if share is None or math.isnan(share) else f"{share:.0%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return DASH
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
