"""Each loss against values worked out on paper."""

import math

import pytest
import torch
from torch import tensor

from sac_cli.learners.torch import equations


def test_soft_value_takes_the_smaller_critic_and_adds_the_entropy_bonus():
    q = tensor([[1.0, 5.0], [2.0, 3.0]])
    # min is (1, 3). Less 0.5 × (−2, 4) is (2, 1).
    assert equations.soft_value(q, tensor([-2.0, 4.0]), tensor(0.5)).tolist() == [2.0, 1.0]


def test_value_loss():
    # Errors of 1 and −3: ½ × (1 + 9) / 2.
    assert equations.value_loss(tensor([3.0, -2.0]), tensor([2.0, 1.0])) == 2.5


def test_q_target_bootstraps_only_where_there_is_a_discount():
    target = equations.q_target(tensor([1.0, 2.0]), tensor([0.5, 0.0]), tensor([10.0, 10.0]))
    assert target.tolist() == [6.0, 2.0]


def test_q_loss_sums_over_the_critics():
    # Errors (−5, 3) and (−4, 1): ½ × 34/2 + ½ × 17/2.
    assert equations.q_loss(tensor([[1.0, 5.0], [2.0, 3.0]]), tensor([6.0, 2.0])) == 12.75


def test_policy_loss():
    assert equations.policy_loss(tensor([2.0, 1.0])) == -1.5


def test_alpha_rises_while_the_entropy_is_below_its_target():
    log_alpha = tensor(math.log(2), requires_grad=True)
    loss = equations.alpha_loss(log_alpha, tensor([2.0, 4.0]), target_entropy=-1.0)  # Entropy −3.
    loss.backward()
    assert loss.item() == pytest.approx(-2 * math.log(2))
    assert log_alpha.grad == -2


def test_targets_get_no_gradient():
    target = torch.ones(2, requires_grad=True)
    output = torch.zeros(2, 2, requires_grad=True)
    total = equations.q_loss(output, target) + equations.value_loss(output[0], target)
    (total + equations.alpha_loss(output[0, 0], target, -1.0)).backward()
    assert target.grad is None
