import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from sac_cli.agent.weights import MAX_ENTROPY
from sac_cli.learners.torch.equations import log_tanh_slope, sample


@given(st.integers(0, 1000), st.integers(1, 6))
def test_log_density_matches_torch_distributions(seed, size):
    random = torch.Generator().manual_seed(seed)
    mean, log_std, noise = torch.randn(3, 8, size, generator=random, dtype=torch.float64)
    log_std = log_std.clamp(max=0.5)
    action, log_prob = sample(torch.cat([mean, log_std], dim=1), noise)
    reference = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(log_prob, reference.log_prob(action).sum(dim=1))


@pytest.mark.parametrize("mean", [-1e4, -30.0, 30.0, 1e4])
def test_finite_where_tanh_saturates(mean):
    head = torch.tensor([[mean, 0.0]], requires_grad=True)
    action, log_prob = sample(head, torch.zeros(1, 1))
    log_prob.backward()
    assert action.abs() == 1
    assert log_prob.item() == pytest.approx(2 * abs(mean) - math.log(4 * math.sqrt(2 * math.pi)))
    assert head.grad.isfinite().all()


@pytest.mark.parametrize(("asked", "used"), [(-50.0, -20.0), (9.0, 2.0)])
def test_log_std_is_clamped(asked, used):
    noise = torch.full((1, 1), 0.3)
    assert sample(torch.tensor([[0, asked]]), noise) == sample(torch.tensor([[0, used]]), noise)


def test_the_greatest_entropy():
    nodes, weights = map(torch.tensor, np.polynomial.hermite_e.hermegauss(80))
    std = torch.linspace(0.5, 1.5, 1001, dtype=torch.float64)
    slopes = log_tanh_slope(std[:, None] * nodes) @ weights / weights.sum()
    entropies = 0.5 * math.log(2 * math.pi * math.e) + std.log() + slopes
    assert entropies.max().item() == pytest.approx(MAX_ENTROPY, abs=1e-4)
