"""Against values worked out on paper, with Student's distribution in its closed forms."""

import math

import pytest

from sac_cli.reports.statistics import score, welch_p


def test_interval_of_three_seeds():
    # With 2 degrees of freedom the distribution function is ½ + t / (2 √(2 + t²)).
    t = 0.95 * math.sqrt(2 / (1 - 0.95**2))
    result = score([1, 3, 8])  # Variance (9 + 1 + 16) / 2.
    assert (result.mean, result.iqm) == (4, 4)
    half_width = t * math.sqrt(13 / 3)
    assert (result.ci_low, result.ci_high) == pytest.approx((4 - half_width, 4 + half_width))


def test_interval_of_two_seeds():
    # With 1 degree of freedom it is Cauchy's distribution.
    assert score([0, 2]).ci_high == pytest.approx(1 + math.tan(math.pi * 0.475))


def test_one_seed_gives_no_interval_and_no_test():
    assert score([5]).ci_low is None and welch_p(score([5]), score([1, 2])) is None


def test_the_interquartile_mean_ignores_a_lucky_seed():
    assert score([1000, 1, 2, 3, 4, 5, 6, -50]).iqm == 3.5


def test_welch_with_unequal_variances():
    # One group has no variance, so the degrees of freedom are the other's 2, not the pooled 5.
    t = (10 - 4) / math.sqrt(13 / 3)
    assert welch_p(score([10] * 4), score([1, 3, 8])) == pytest.approx(1 - t / math.sqrt(2 + t * t))


def test_welch_without_any_variance():
    assert [welch_p(score([1, 1]), score([other] * 2)) for other in (1, 2)] == [1, 0]
