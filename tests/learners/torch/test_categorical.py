"""The categorical critic's functions against values worked out on paper."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor

from sac_cli.agent.spec import CriticHead
from sac_cli.learners.torch import categorical

ATOMS = tensor([-2.0, 0.0, 2.0])
# Two critics on two rows. Their means are (0.5, −1) and (0, 1).
LOGITS = tensor([[[1, 1, 2], [5, 2, 1]], [[1, 2, 1], [1, 2, 5]]]).log()


def test_q_is_the_mean():
    torch.testing.assert_close(categorical.mean(LOGITS, ATOMS), tensor([[0.5, -1], [0, 1]]))


def test_the_soft_value_is_the_smaller_critics_distribution_with_the_entropy_bonus():
    values, p = categorical.soft_value(LOGITS, ATOMS, tensor([-2.0, 4.0]), tensor(0.5))
    assert values.tolist() == [[-1, 1, 3], [-4, -2, 0]]
    torch.testing.assert_close(p, tensor([[2, 4, 2], [5, 2, 1]]) / 8)


def test_projection_shares_between_neighbours_and_stops_at_the_ends():
    # 0.5 gives ¾ of its 0.4 to the atom 0 and ¼ to 2. 0 is an atom. −7 and 9 are beyond the ends.
    shares = categorical.project(tensor([[0.5, 0, -7, 9]]), tensor([[0.4, 0.3, 0.2, 0.1]]), ATOMS)
    torch.testing.assert_close(shares, tensor([[0.2, 0.6, 0.2]]))


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=9), st.integers(2, 101))
def test_projection_keeps_the_mass_and_the_mean(values, bins):
    values, atoms = tensor([values]), torch.linspace(-5, 5, bins)
    shares = categorical.project(values, torch.ones_like(values) / values.numel(), atoms)[0]
    assert shares.sum().item() == pytest.approx(1, abs=1e-4)
    assert (shares @ atoms).item() == pytest.approx(values.mean().item(), abs=1e-4)


@given(st.floats(-4e8, 0, width=32), st.floats(-600, 500, width=32), st.sampled_from([8, 64, 201]))
def test_the_tail_keeps_a_rare_huge_loss_and_the_ordinary_one_beside_it(huge, ordinary, bins):
    atoms = tensor(CriticHead("categorical", bins, 500, min(bins // 8, 8)).atoms())
    for value in (huge, ordinary):
        shares = categorical.project(tensor([[value]]), tensor([[1.0]]), atoms)[0].double()
        assert shares.sum().item() == pytest.approx(1, abs=1e-4)
        assert (shares @ atoms.double()).item() == pytest.approx(value, rel=1e-4, abs=1e-2)


def test_the_loss_is_the_cross_entropy_summed_over_the_critics():
    # The first row's target picks ¼ of each critic; the second's ¼ and, in turn, ⅛ and ⅝.
    loss = categorical.q_loss(LOGITS, tensor([[1, 0, 0], [0, 0.5, 0.5]]))
    assert loss.item() == pytest.approx((3 * math.log(4) + 0.5 * math.log(8 * 8 / 5)) / 2)
