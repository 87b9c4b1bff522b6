"""Wrappers, repeated actions, the evaluation's own arguments, and each copy's index."""

import json
from pathlib import Path

import pytest

from sac_cli import UsageError, load_policy, train
from sac_cli.runs.scoring import TrainedPolicy, score
from tests.helpers import assert_same_run, quick_train, rows, sh, toy

STEADY = {"env.kwargs": {"terminated": False, "truncated": True}, "total_steps": 150}


def bonus(amount):
    return {"_target_": toy("Bonus"), "amount": amount}


def scored(run, trust=True, **env):
    return score(TrainedPolicy(Path(run), env, True, trust), 1, 0).episodes[0]


def test_wrappers_apply_in_order_around_repeated_actions_and_everywhere():
    clip = {"ClipReward": {"max_reward": 11.5}}
    shaped = {
        "env.action_repeat": 2,
        "env.wrappers": [bonus(10), clip, "gymnasium.wrappers.OrderEnforcing"],
    }
    result = quick_train(toy("Constant"), out="whole", **STEADY, **shaped)
    assert result["final_return"] == 11.5 + 11.5 + 11  # Five simulator steps: 2, 2 and 1.
    assert (scored("whole").total_reward, scored("whole").length) == (34, 3)
    quick_train(toy("Constant"), out="parts", **STEADY | {"total_steps": 110}, **shaped)
    train(resume="parts", total_steps=150, trust=True)
    assert_same_run("whole", "parts")
    said = sh("sac-export", "checkpoint=whole", "out=p.c").stdout
    assert "toys.py:Bonus, ClipReward" in said and "Hold each action for 2 steps" in said


def test_gymnasiums_wrappers_need_no_trust_and_shape_the_policys_input():
    typed = "env.wrappers=[TimeAwareObservation,{_target_:FrameStackObservation,stack_size:2}]"
    sh("sac-train", typed, "total_steps=10", "eval.episodes=1", "out=run")
    assert load_policy("run").spaces.observation.size == 8
    assert scored("run", trust=False).length == 200


def test_a_stored_wrapper_or_its_variable_is_used_only_at_the_users_word(monkeypatch):
    monkeypatch.setenv("AMOUNT", "7.125")
    entries = [bonus("${oc.env:AMOUNT}")]
    quick_train(out="run", total_steps=10, **{"env.wrappers": entries})
    assert "7.125" not in Path("run/config.yaml").read_text()
    for attempt in (
        lambda: scored("run", False),
        lambda: train(resume="run"),
        lambda: train(init="run"),
    ):
        with pytest.raises(UsageError, match=r"toys.py:Bonus is code.*trust=true"):
            attempt()
    assert train(resume="run", total_steps=20, **{"env.wrappers": entries})["steps"] == 20
    bare = scored("run", False, **{"env.wrappers": []}).total_reward
    assert scored("run").total_reward == pytest.approx(bare + 200 * 7.125)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("TimeAwareObservaton", "Did you mean TimeAwareObservation"),
        ("FrameStackObservation", r"stack_size.*_target_: FrameStackObservation"),
        ({"FrameStackObservation": 2}, "mappings with _target_"),
        ("nowhere.Wrapper", "no module nowhere"),
        ("ClipAction", "ClipAction.*not needed"),
        ("NormalizeObservation", "normalise.observations=true"),
    ],
)
def test_a_wrapper_that_cannot_be_used(entry, message):
    with pytest.raises(UsageError, match=message):
        quick_train(**{"env.wrappers": [entry]})


@pytest.mark.parametrize("subprocesses", [True, False])
def test_each_copy_has_its_index_and_the_evaluation_its_own_with_its_arguments(subprocesses):
    kwargs = {"port": "${sac.index:5000}", "device": "tty${sac.index:}"}
    env = {"id": toy("Ported"), "num": 2, "subprocesses": subprocesses, "kwargs": kwargs}
    result = quick_train(env, out="run", total_steps=20, **{"eval.kwargs.bonus": 1000})
    seen = ["seen-5000-tty0-0.0", "seen-5001-tty1-0.0", "seen-5002-tty2-1000"]
    assert sorted(path.name for path in Path().glob("seen-*")) == seen
    assert result["final_return"] > 900
    assert train(toy("Ported"), resume="run", total_steps=30)["final_return"] > 900
    assert scored("run").total_reward > 900 > scored("run", **{"env.kwargs.bonus": 0}).total_reward


def test_nested_info_summed_averaged_or_last_over_every_simulator_step():
    logged = ["costs.time", "mean:costs.time", "last:costs.time", "a.b"]
    env = {"id": toy("Ported"), "log_info": logged, "action_repeat": 2, "max_episode_steps": 4}
    env["kwargs"] = {"port": "${sac.index:}"}
    quick_train(env, out="run", total_steps=10)
    assert [float(rows("run/eval.csv")[-1][f"info/{name}"]) for name in logged] == [10, 2.5, 4, 8]
    shown = json.loads(sh("sac-eval", "checkpoint=run", "trust=true", "json=true").stdout)
    assert shown["info/last:costs.time"] <= 4


def test_wrappers_are_built_as_hydra_builds_them():
    halve = {"_target_": "operator.mul", "_partial_": True, "_args_": [0.5]}
    entries = [
        {"_target_": "TransformReward", "func": halve},
        {"_target_": "ClipReward", "_partial_": True, "min_reward": 0.75},
        {"_target_": "TransformReward", "func": halve},
    ]
    result = quick_train(toy("Constant"), out="run", **STEADY, **{"env.wrappers": entries})
    assert result["final_return"] == 5 * 0.375


def test_a_stored_inner_target_is_imported_only_at_the_users_word():
    squash = {"_target_": "TransformReward", "func": {"_target_": "math.tanh", "_partial_": True}}
    quick_train(out="run", total_steps=2, **{"env.wrappers": [squash]})
    with pytest.raises(UsageError, match=r"math.tanh.*trust=true"):
        scored("run", trust=False)
