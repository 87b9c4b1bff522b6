"""What a few seeds say about a setting's return."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy.special import stdtr, stdtrit  # scipy.stats takes a second to import.

from sac_cli.reports.formatting import DASH, figure

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Score:
    count: int
    mean: float
    iqm: float  # The mean without the lowest and the highest quarter, each rounded down.
    std: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None

    def interval_text(self) -> str:
        return DASH if self.ci_low is None else f"{figure(self.ci_low)} to {figure(self.ci_high)}"


def score(returns: Sequence[float]) -> Score:
    """The interval is Student's: a bootstrap over three seeds covers only about 70%."""
    count, mean = len(returns), fmean(returns)
    iqm = fmean(sorted(returns)[count // 4 : count - count // 4])
    if count == 1:
        return Score(count, mean, iqm)
    std = stdev(returns)
    half_width = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * std / math.sqrt(count)
    return Score(count, mean, iqm, std, mean - half_width, mean + half_width)


def welch_p(first: Score, second: Score) -> float | None:
    """Two-sided, for equal means. None unless both have several seeds."""
    if first.std is None or second.std is None:
        return None
    if first.std == second.std == 0:
        return float(first.mean == second.mean)
    one, other = first.std / math.sqrt(first.count), second.std / math.sqrt(second.count)
    error = math.hypot(one, other)
    freedom = 1 / (
        (one / error) ** 4 / (first.count - 1) + (other / error) ** 4 / (second.count - 1)
    )
    return 2 * float(stdtr(freedom, -abs(first.mean - second.mean) / error))
