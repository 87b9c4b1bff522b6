"""Discrete actions and masks, through real runs."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

from sac_cli import RunError, UsageError, load_policy
from sac_cli.envs.spaces.leaves import SpaceMismatch
from sac_cli.envs.spaces.masks import read_mask
from sac_cli.exporters.export import export
from sac_cli.runs.scoring import OwnController, score
from tests.helpers import kind, quick_train, sh, spaces_of
from tests.kinds import Doors

BRISK = {"algo": "sac_v2", "lr": 0.01, "gamma": 0.5, "networks.hidden": [32], "total_steps": 700}


@pytest.mark.parametrize("by", ["info", "method", "observation"])
def test_a_masked_choice_is_never_made_and_the_task_is_learned(by):
    result = quick_train(kind("Doors"), **BRISK, **{"env.kwargs.by": by})
    assert result["final_return"] == 10


def test_a_policy_that_was_trained_with_masks_must_be_given_them():
    quick_train(kind("Doors"), out="run", **BRISK)
    policy, masks = load_policy("run"), np.array([[1, 1, 1, 1, 1], [0, 0, 0, 1, 0]])
    with pytest.raises(ValueError, match="trained with masks"):
        policy(1)
    assert policy([1, 1], action_mask=masks).tolist() == [-1, 1]
    assert policy([1, 1], action_mask=tuple(masks)).tolist() == [-1, 1]
    rng = np.random.default_rng(0)
    assert {policy(1, action_mask=[1, 0, 0, 0, 1], rng=rng) for _ in range(50)} <= {-2, 2}
    export(policy, Path("policy.onnx"))
    feed = {"observation": np.eye(5, dtype="f4")[[1, 1]], "action_mask": masks == 1}
    assert onnxruntime.InferenceSession("policy.onnx").run(None, feed)[0].tolist() == [-1, 1]


def test_twenty_switches():
    chosen = BRISK | {"networks.hidden": [64], "batch_size": 64, "lr": 3e-3, "total_steps": 2000}
    chosen |= {"alpha": 0.002, "eval.episodes": 20, "eval.every": 0}
    assert quick_train(kind("Switches"), **chosen)["final_return"] > 0.75  # By chance, 0.5.


def test_a_controller_is_recorded_with_its_masks_and_learned_from():
    pytest.importorskip("minari")
    player = OwnController(kind("knows_the_door"), {"env": kind("Doors")})
    assert score(player, 20, 0, record=Path("shown")).returns == [10] * 20
    assert quick_train(kind("Doors"), demos="shown", **BRISK)["final_return"] == 10


def test_demonstrations_without_the_environments_masks_are_refused():
    pytest.importorskip("minari")
    unmasked = {"env": kind("Doors"), "env.kwargs.by": "nothing"}
    score(OwnController(kind("knows_the_door"), unmasked), 1, 0, record=Path("shown"))
    with pytest.raises(UsageError, match="infos have no action_mask"):
        quick_train(kind("Doors"), demos="shown")


def test_a_controllers_choice_outside_the_space_is_named():
    Path("wrong.py").write_text("def control(door):\n    return 3")
    with pytest.raises(RunError, match="action holds 3, and not a whole number from -2 to 2"):
        score(OwnController("wrong.py:control", {"env": kind("Doors")}), 1, 0)


def test_a_mask_of_the_wrong_size_is_refused_before_the_run():
    class Short(Doors):
        def deal(self):
            return super().deal()[0], {"action_mask": [1, 0]}

    with pytest.raises(UsageError, match="a 0 or 1 for each of the 5 choices"):
        quick_train(Short)


@pytest.mark.parametrize("target", [0.7, -0.1])
def test_an_entropy_target_out_of_reach_is_refused(target):
    with pytest.raises(UsageError, match=r"out of reach.*0\.6931"):
        quick_train("CartPole-v1", **{"alpha.target_entropy": target})


def test_cart_pole_from_the_command_line():
    sh("sac-train", "env=CartPole-v1", "total_steps=300", "warmup_steps=200", "out=run")
    assert json.loads(sh("sac-eval", "checkpoint=run", "json=true").stdout)["return_mean"] > 5
    assert "action       int64, (batch)" in sh("sac-export", "checkpoint=run").stdout


NESTED = spaces.Dict(
    a=spaces.MultiDiscrete([2, 3]), b=spaces.Box(0, 1), c=spaces.Tuple([spaces.MultiBinary(3)])
)


@pytest.mark.parametrize(
    "mask",
    [
        [0, 1, 1, 0, 1, 1, 0, 0, 1, 1, 1],
        {"a": (np.int8([0, 1]), np.int8([1, 0, 1])), "b": None, "c": (np.int8([0, 1, 2]),)},
        {"a": [[False, True], [1, 0, 1]], "c": [np.array([[0, 0], [0, 1], [1, 1]])]},
    ],
    ids=["flat", "gymnasium", "loose"],
)
def test_the_forms_of_a_mask(mask):
    allowed = read_mask(spaces_of(1, NESTED).action, mask)
    assert allowed.tolist() == [0, 1, 1, 0, 1, 1, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("mask", [np.array([True, False, True]), [0.5] * 6, "all", [np.nan] * 6])
def test_an_ambiguous_mask_is_refused(mask):
    with pytest.raises(SpaceMismatch, match="action_mask"):
        read_mask(spaces_of(1, spaces.MultiBinary(3)).action, mask)


def test_a_wide_integer_box_is_an_amount_and_each_value_gets_an_equal_share():
    spec = spaces_of(1, spaces.Box(10, 49, (), np.int32)).action
    amounts = spec.scale(np.linspace(-1, 1, 4000, dtype="f4")[:, None])
    assert not spec.choices and set(np.bincount(amounts)[10:]) <= {99, 100, 101}
    assert (spec.scale(spec.unscale(amounts, 4000)) == amounts).all()
