"""What a few seeds say about a setting's return."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scipy import stats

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
    half_width = float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1)) * std / math.sqrt(count)
    return Score(count, mean, iqm, std, mean - half_width, mean + half_width)


def welch_p(first: Score, second: Score) -> float | None:
    """Two-sided, for equal means. None unless both have several seeds."""
    if first.std is None or second.std is None:
        return None
    if first.std == second.std == 0:
        return float(first.mean == second.mean)
    samples = first.mean, first.std, first.count, second.mean, second.std, second.count
    return float(stats.ttest_ind_from_stats(*samples, equal_var=False).pvalue)
