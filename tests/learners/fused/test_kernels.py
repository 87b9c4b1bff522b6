import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sac_cli.agent.spec import CriticHead
from sac_cli.jit.plan import Plan
from sac_cli.learners.fused.kernels import products
from sac_cli.learners.fused.kernels.categorical import q_target
from sac_cli.learners.fused.kernels.optimiser import FIRST_MOMENT, SECOND_MOMENT, adam_step
from sac_cli.learners.fused.kernels.subsets import subset_sums
from tests.helpers import ROOT

sizes = st.integers(1, 300)


def run(kernel, *arguments):
    plan = Plan()
    plan.call(kernel, *arguments)
    plan.compile()()


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("strip", [32, 64, 128])
@given(sizes, sizes, st.integers(1, 3), st.sampled_from([0, 0.3, 1]), st.integers(0, 2))
def test_product_matches_numpy(strip, dense, rows, depth, strips, density, finish):
    rng = np.random.default_rng(rows)
    a = rng.standard_normal((rows, depth + 9), np.float32) * (rng.random((rows, 1)) < 0.9)
    a *= rng.random(a.shape) < density
    b = rng.standard_normal((depth, strips * strip), np.float32)
    extra = rng.standard_normal((rows, strips * strip), np.float32)
    guarded = np.full((rows + 2, strips * strip), 7, np.float32)
    run(products.product_kernel(strip, dense), a, b, guarded[1:-1], finish, extra)
    plain = a[:, :depth] @ b
    expected = {
        products.PLAIN: plain,
        products.ADD_BIAS_AND_RELU: np.maximum(plain + extra[0], 0),
        products.MASK: plain * (extra > 0),
    }
    np.testing.assert_allclose(guarded[1:-1], expected[finish], atol=1e-4)
    assert (guarded[[0, -1]] == 7).all()


@given(sizes, sizes, st.integers(1, 3), st.booleans())
def test_subset_sums_match_numpy(rows, depth, strips, masked):
    rng = np.random.default_rng(rows)
    outer, inner = (rng.standard_normal(size, np.float32) for size in (rows, depth))
    outer[::3] = 0
    gate = np.maximum(rng.standard_normal((rows, products.padded(depth, 32)), np.float32), 0)
    b, extra = (rng.standard_normal((n, 32 * strips), np.float32) for n in (depth, rows))
    guarded = np.full((rows + 2, 32 * strips), 7, np.float32)
    finish = products.MASK if masked else products.PLAIN
    run(subset_sums, outer, gate, inner, b, guarded[1:-1], finish, extra)
    expected = (np.outer(outer, inner) * (gate[:, :depth] > 0)) @ b * ((extra > 0) | (not masked))
    np.testing.assert_allclose(guarded[1:-1], expected, atol=2e-4)
    assert (guarded[[0, -1]] == 7).all()


def test_a_nan_is_not_lost_in_a_relu():
    a, b, out = np.ones((3, 64, 64), np.float32)
    a[5, 9] = np.nan
    run(products.product_kernel(64, False), a, b, out, products.ADD_BIAS_AND_RELU, b)
    assert np.isnan(out).any(axis=1).nonzero()[0].tolist() == [5]


@given(sizes, sizes, sizes, sizes)
def test_transpose_writes_only_where_both_reach(rows, columns, height, width):
    source = np.random.default_rng(0).random((rows, columns), np.float32)
    target = np.zeros((height, width), np.float32)
    run(products.transpose, source, target)
    expected = np.zeros_like(target)
    expected[:columns, :rows] = source.T[:height, :width]
    assert (target == expected).all()


def test_moments_of_a_dead_unit_never_become_denormal():
    memory = np.float32([[1] * 16, [0] * 16, [1e-3] * 16, [1e-28] * 16])
    for step in range(1, 6000):
        run(adam_step, memory, np.float32([0]), np.float64([step]))
        moments = memory[[FIRST_MOMENT, SECOND_MOMENT]]
        assert ((moments == 0) | (moments >= np.finfo(np.float32).tiny)).all()
    assert not moments.any()


def test_compiles_for_a_generic_cpu(tmp_path):
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = (
        "from sac_cli.learners.fused.kernels.products import strip_for\n"
        "from tests.learners.test_lockstep import compare_one_update\n"
        "assert strip_for(256) == 32\n"
        "compare_one_update(5, 2, networks=[70, 40], batch_size=70)\n"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, cwd=ROOT, check=True)


@given(st.floats(-4e8, 4e8, width=32) | st.floats(-600, 600, width=32), st.sampled_from([0, 1, 8]))
def test_a_backup_keeps_its_mean_wherever_it_falls_among_the_bins(reward, tail_bins):
    atoms = CriticHead("categorical", 64, 500, tail_bins).atoms()
    next_value, shares = (np.float32([[10, 30]]), np.float32([[0.5, 0.5]])), np.ones((1, 64), "f4")
    rewards, discounts = np.float32([reward]), np.float32([0.5])
    run(q_target, rewards, 1.0, discounts, *next_value, atoms, tail_bins, shares)
    expected = np.clip([reward + 5, reward + 15], atoms[0], atoms[-1]).mean()
    assert shares.sum() == pytest.approx(1, abs=1e-5)
    assert shares[0] @ atoms.astype(float) == pytest.approx(expected, rel=1e-4, abs=1e-2)
