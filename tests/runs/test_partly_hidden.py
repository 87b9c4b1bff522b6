"""`observation.history` and `observation.critic_only`."""

from pathlib import Path

import numpy as np
import pytest

from sac_cli import UsageError, load_policy
from sac_cli.exporters.interface import describe
from sac_cli.runs.scoring import TrainedPolicy, score
from tests.helpers import kind, quick_train

BRISK = {"algo": "sac_v2", "lr": 0.005, "gamma": 0, "networks.hidden": [32], "batch_size": 64}
BRISK |= {"total_steps": 2000, "eval.every": 0, "eval.episodes": 10, "alpha": 0.01}
BRISK["observation.critic_only"] = "truth"


@pytest.fixture(scope="module")
def remembering(tmp_path_factory):
    out = tmp_path_factory.mktemp("echo") / "run"
    assert (
        quick_train(kind("Echo"), out=out, observation={"history": 3}, **BRISK)["final_return"] > 9
    )
    return out


def test_what_only_the_critics_see_does_not_help_the_policy():
    assert quick_train(kind("Echo"), **BRISK)["final_return"] < 7


def test_the_loaded_policy_keeps_its_history_until_it_is_reset(remembering):
    policy = load_policy(remembering)
    cues = [0.6, -0.5, 0.1, 0.3, 0.0]
    answers = [policy({"cue": [cue]})[0] for cue in cues]
    assert answers == pytest.approx([0.6, 0.6, 0.6, -0.5, 0.1], abs=0.15)
    with pytest.raises(ValueError, match=r"policy.reset\(\)"):
        policy({"cue": np.zeros((2, 1))})
    policy.reset()
    for cue in cues[:2]:
        policy({"cue": np.full((2, 1), cue)})
    policy.reset((1,))
    first, second = policy({"cue": np.array([[0.1], [0.6]])})[:, 0]
    assert (first, second) == pytest.approx((answers[2], answers[0]), abs=1e-5)


def test_the_deployed_policy_neither_needs_nor_accepts_the_critics_keys(remembering):
    with pytest.raises(ValueError, match=r"\['truth'\] is for the critics only"):
        load_policy(remembering)({"cue": [0], "truth": [0]})
    returns = [
        score(TrainedPolicy(Path(remembering), {"env": kind(name)}, True, False), 3, 0).returns
        for name in ("Echo", "deployed_echo")
    ]
    assert returns[0] == returns[1]


def test_an_export_states_its_layout(remembering):
    assert [line.strip() for line in describe(load_policy(remembering))][:6] == [
        "Input   observation  float32, (batch, 5)",
        "[0:1] observation['cue'], at step t-2",
        "[1:2] observation['cue'], at step t-1",
        "[2:3] observation['cue']",
        "[3:4] past_action, at step t-2",
        "[4:5] past_action, at step t-1",
    ]


@pytest.mark.parametrize(
    ("env", "keys", "message"),
    [
        (kind("Echo"), "truht", "Did you mean truth"),
        (kind("Echo"), ["truth", "cue"], "nothing to see"),
        ("Pendulum-v1", "velocity", "Make it a Dict"),
    ],
)
def test_keys_that_cannot_be_withheld(env, keys, message):
    with pytest.raises(UsageError, match=message):
        quick_train(env, observation={"critic_only": keys})
