import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sac_cli.collection.exploration import Exploration
from sac_cli.random_blocks import RandomBlocks


@given(st.integers(0, 12))
def test_draws_carry_on_from_any_point(taken):
    original, restored = (RandomBlocks(seed, "use", "normal", (1000,)) for seed in (0, 1))
    for _ in range(taken):
        original.next()
    restored.load_state(original.state())
    assert all((original.next() == restored.next()).all() for _ in range(9))


def test_correlated_noise_keeps_its_distribution():
    exploration = Exploration(0, (2, 20_000), [0.9])
    for _ in range(20):
        before = exploration.noise
        exploration.advance(new_episodes=[1])
    correlations = [np.corrcoef(before[i], exploration.noise[i])[0, 1] for i in (0, 1)]
    np.testing.assert_allclose(correlations, [0.9, 0], atol=0.02)
    np.testing.assert_allclose(exploration.noise.std(axis=1), 1, atol=0.02)
    quartiles = np.quantile(exploration.uniform(), [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(quartiles, [-1, -0.5, 0, 0.5, 1], atol=0.02)


def test_several_time_scales_stay_standard_normal_and_keep_the_slowest():
    exploration = Exploration(0, (1, 20_000), [0, 0.99])
    first = exploration.noise.copy()
    for _ in range(20):
        exploration.advance([])
    assert exploration.noise.std() == pytest.approx(1, abs=0.02)
    assert (first * exploration.noise).mean() == pytest.approx(0.99**20 / 2, abs=0.03)
