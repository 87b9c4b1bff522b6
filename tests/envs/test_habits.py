"""The right result on environments with the habits of real ones."""

import json
import multiprocessing
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from sac_cli import UsageError, load_policy, train
from tests.helpers import (
    ROOT,
    assert_same_run,
    habit,
    quick_arguments,
    quick_train,
    rows,
    same_weights,
    sh,
    summary,
    weights_of,
)

LEARNS = {"networks": "small", "lr": 1e-3, "gamma": 0.9, "total_steps": 5000, "algo": "sac_plus"}


def log(run="run"):
    return Path(run, "train.log").read_text()


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize(
    ("wrapper", "setting"),
    [("NormalizeObservation", "normalise.observations"), ("NormalizeReward", "normalise.rewards")],
)
def test_running_statistics_in_a_wrapper_are_refused_at_any_depth(wrapper, setting, inside):
    with pytest.raises(UsageError, match=f"{wrapper}.*{setting}=true"):
        quick_train(habit("wrapped"), **{"env.kwargs": {"wrapper": wrapper, "inside": inside}})
    assert not list(Path().iterdir())
    frozen = {"env.kwargs": {"wrapper": wrapper, "inside": inside, "frozen": True}}
    assert quick_train(habit("wrapped"), total_steps=5, **frozen)["status"] == "finished"


@pytest.mark.parametrize("source", ["numpy", "random", "torch", "space"])
def test_global_generators_follow_the_seed_and_not_the_evaluations(source):
    settings = {"env.kwargs.source": source}
    quick_train(habit("Global"), out="often", **settings, **{"eval.every": 33})
    quick_train(habit("Global"), out="parts", total_steps=211, **settings, **{"eval.episodes": 0})
    train(habit("Global"), resume="parts", total_steps=500)
    assert same_weights(weights_of("often"), weights_of("parts"))
    assert len({row["return_mean"] for row in rows("often/eval.csv")[:3]}) == 1  # In the warm-up.


def test_an_environment_that_first_imports_torch_itself_repeats():
    for out in "ab":
        sh("sac-train", *quick_arguments(env=habit("Global"), out=out), "env.kwargs.source=torch")
    assert_same_run("a", "b")


def test_copies_that_use_global_generators_differ_wherever_they_run():
    for out, subprocesses in (("here", False), ("apart", True)):
        arguments = quick_arguments(env=habit("Global"), **{"env.subprocesses": subprocesses})
        sh("sac-train", *arguments, "env.num=2", f"out={out}")
    assert_same_run("here", "apart")
    Path("starts.py").write_text(
        "from tests.habits import Global\n"
        "class Starts(Global):\n"
        "    def draw(self):\n"
        "        print(start := super().draw(), file=open('starts', 'a'))\n"
        "        return start\n"
    )
    settings = quick_arguments(env="starts.py:Starts", total_steps=200, **{"eval.episodes": 0})
    sh("sac-train", *settings, "env.num=2", env=os.environ | {"PYTHONPATH": str(ROOT)})
    starts = Path("starts").read_text().split()
    assert len(set(starts)) == 11 and len(starts) == 13  # All three instances share the check's.


def test_the_callers_generators_are_left_as_they_were():
    def draws(between):
        np.random.seed(1), random.seed(1), np.random.randn()
        between()
        return np.random.randn(), np.random.rand(), random.random()

    assert draws(lambda: quick_train(habit("Global"), total_steps=30)) == draws(lambda: None)


@pytest.mark.parametrize("env", ["OneWorld", "OneServer"])
def test_evaluation_leaves_a_shared_simulator_to_training(env):
    quick_train(habit("Cart"), out="own", **{"eval.every": 7})
    quick_train(habit(env), out="shared", total_steps=253, **{"eval.every": 7})
    train(habit(env), resume="shared", total_steps=500)
    assert_same_run("own", "shared")


@pytest.mark.parametrize("env", ["OneWind", "OneGoal"])
def test_evaluation_leaves_what_a_module_or_a_class_holds_to_training(env):
    for every in (0, 47):
        sh("sac-train", *quick_arguments(env=habit(env), **{"eval.every": every}), f"out={every}")
    assert same_weights(weights_of("0"), weights_of("47"))


def test_an_environment_that_ignores_its_seed_repeats_all_the_same():
    for env in ("Cart", "Unseeded"):
        quick_train(habit(env), out=env)
    assert_same_run("Cart", "Unseeded")


@pytest.mark.parametrize("episodes", [0, 1])
def test_copies_that_would_share_a_simulator_are_refused(episodes):
    settings = {"env.num": 2, "env.subprocesses": False, "eval.episodes": episodes}
    with pytest.raises(UsageError, match="same simulator"):
        quick_train(habit("OneWorld"), **settings)


@pytest.mark.parametrize(
    "glitch",
    [
        {"reward": -1e6, "beyond": 0.9},
        {"reward": -200, "at": 2},
        {"reading": 1e6},
        {"reading": 1e6, "at": 30},
    ],
)
def test_one_freak_value_does_not_spoil_the_run(glitch):
    settings = {"env.kwargs": glitch, "eval.every": 2500}  # The first evaluation may meet it too.
    assert train(habit("Glitch"), **LEARNS, **settings)["final_return"] > -2


@pytest.mark.parametrize(
    ("offset", "kind"), [(10, np.float32), (1e6, np.float64), (1e11, np.float64)]
)
def test_a_small_signal_on_a_large_offset_is_learned_and_exported(offset, kind):
    result = train(habit("Units"), out="run", **LEARNS, **{"env.kwargs.offset": offset})
    assert result["final_return"] > -2
    assert np.dtype(kind).name in sh("sac-export", "checkpoint=run").stdout.splitlines()[1]
    seen = np.array([[offset - 0.5], [offset + 0.5]])
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observation": kind(seen)})
    np.testing.assert_allclose(exported, load_policy("run")(seen), atol=1e-4)
    assert exported[0] > 0.5 and exported[1] < -0.5


@pytest.mark.parametrize(
    ("units", "advice"),
    [
        ({"money": 1e6}, "reward_scale=2e-06"),
        ({"money": 1e-7}, "reward_scale=2e+07"),
        ({"offset": 1e5}, "normalise.observations=true"),
    ],
)
def test_units_out_of_reach_are_diagnosed_early(units, advice):
    quick_train(habit("Units"), out="run", **{"env.kwargs": units})
    assert advice in log() and "algo=sac_plus" in log()
    quick_train(habit("Units"), out="plus", algo="sac_plus", **{"env.kwargs": units})
    quick_train(habit("Units"), out="plain")
    assert "poor policy" not in log("plus") + log("plain")


def test_arguments_mean_the_same_typed_and_in_a_file():
    texts = {"a": "no", "b": "None", "c": "(10,300)", "d": "'no'", "e": "'None'", "f": "'(1,2)'"}
    texts |= {"g": "none", "h": "inf", "i": "[On,None]", "j": "(left)"}
    meant = [False, None, [10, 300], "no", "None", "(1,2)", "none", np.inf, [True, None], "(left)"]
    Path("my.yaml").write_text("".join(f"env.kwargs.{k}: {v}\n" for k, v in texts.items()))
    quick = quick_arguments(env=habit("Echo"), total_steps=5)
    for arguments in (
        [*quick, *(f"env.kwargs.{k}={v}" for k, v in texts.items()), "out=run"],
        [*quick, "config=my.yaml"],
        ["config=run/config.yaml"],
        ["resume=run", "trust=true", "total_steps=6"],
    ):
        sh("sac-train", *arguments)
        assert json.loads(Path("given.json").read_text()) == dict(zip(texts, meant, strict=True))


def test_an_environment_may_change_its_directory():
    Path("assets").mkdir()
    stdout = sh("sac-train", *quick_arguments(env=habit("Wandering")), "out=run").stdout
    assert summary("run")["status"] == "finished" and "sac-eval checkpoint=run " in stdout
    sh("sac-train", "-m", *quick_arguments(env=habit("Wandering")), "out=sweep")
    here = Path.cwd()
    train(habit("Wandering"), resume="run", total_steps=510)
    assert Path.cwd() == here and not list(Path("assets").iterdir())
    assert (summary("run")["steps"], summary("sweep/0")["steps"]) == (510, 500)


@pytest.mark.parametrize(
    ("env", "kwargs", "rate"),
    [
        ("Judged", {"value": 1.0}, "1.0"),
        ("Judged", {"value": False}, "0.0"),
        ("Judged", {"value": "midway"}, "1.0"),
        ("Judged", {"value": "midway", "key": "is_success"}, "0.0"),
        ("Judged", {"value": "parts"}, ""),
        ("judged_unknown", {}, ""),
    ],
)
def test_success_is_read_where_it_is_known(env, kwargs, rate):
    quick_train(habit(env), out="run", total_steps=100, **{"env.kwargs": kwargs})
    assert {row["success_rate"] for row in rows("run/eval.csv") + rows("run/metrics.csv")} == {rate}


def test_torch_inside_the_environment_works_in_copies_and_with_gradients():
    settings = {"total_steps": 120, "env.num": 2}
    quick_train(habit("Cart"), out="plain", **settings)
    arguments = quick_arguments(env=habit("Neural"), **settings)
    sh("sac-train", *arguments, "env.kwargs.gradients=true", "out=tracked", timeout=60)
    assert_same_run("plain", "tracked")


@pytest.mark.posix
def test_an_ascii_pipe_gets_ascii():
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    stdout = sh("sac-train", *quick_arguments(), "out=é", env=plain).stdout
    assert "+/-" in stdout and "checkpoint=é" in stdout and summary("é")["status"] == "finished"
    assert "+/-" in sh("sac-eval", "checkpoint=é", env=plain).stdout
    assert "Pendulum" in sh("sac-report", "runs=.", env=plain).stdout


@pytest.mark.parametrize("stop", [240, 253])
@pytest.mark.parametrize("copies", [1, 2])
def test_state_between_episodes_is_saved_through_the_two_methods(stop, copies):
    quick_train(habit("Curriculum"), out="whole", **{"env.num": copies})
    quick_train(habit("Curriculum"), out="parts", total_steps=stop, **{"env.num": copies})
    assert train(habit("Curriculum"), resume="parts", total_steps=500)["exact"]
    assert_same_run("whole", "parts")


@pytest.mark.parametrize("stop", [240, 253])
def test_without_the_methods_a_resume_says_that_it_is_not_exact(stop):
    quick_train(habit("Forgetful"), out="run", total_steps=stop)
    assert train(habit("Forgetful"), resume="run", total_steps=300)["exact"] is False
    assert "state_dict" in log()


def test_a_fresh_episode_still_gets_the_saved_state():
    settings = {"env.log_info": ["level"], "log.every": 20, "eval.episodes": 0}
    quick_train(habit("NoisyCurriculum"), out="run", total_steps=210, **settings)
    assert not train(habit("NoisyCurriculum"), resume="run", total_steps=240)["exact"]
    assert float(rows("run/metrics.csv")[-1]["info/level"]) == 20 * 12


def test_state_that_is_not_data_is_refused():
    with pytest.raises(UsageError, match=r"state_dict holds a \w*Path"):
        quick_train(habit("NotData"))


def test_a_class_in_an_installed_module():
    quick_train("gymnasium.envs.classic_control.pendulum:PendulumEnv", **{"eval.episodes": 0})
    Path("plants.py").write_text("from tests.habits import Cart as Pendulum")
    quick_train("plants:Pendulum", out="run")
    assert rows("run/eval.csv")[0]["length_mean"] == "20.0"
    with pytest.raises(UsageError, match="Did you mean Pendulum"):
        quick_train("plants:Pendulun")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_an_id_that_a_script_registers_reaches_subprocesses(method):
    Path("script.py").write_text(
        "import multiprocessing, gymnasium, sac_cli, tests.habits\n"
        "if __name__ == '__main__':\n"
        f"    multiprocessing.set_start_method({method!r})\n"
        "    class Mine(tests.habits.Cart): pass\n"
        "    gymnasium.register('Mine-v0', '__main__:Mine')\n"
        "    sac_cli.train('Mine-v0', total_steps=50, out='run', **{'env.num': 2})\n"
    )
    subprocess.run(
        [sys.executable, "script.py"], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True
    )
    assert summary("run")["steps"] == 50


@pytest.mark.parametrize(("loss", "is_told"), [(-1e5, True), (-200, False)])
def test_a_rare_loss_that_outweighs_the_evaluated_return_is_told(loss, is_told):
    quick_train(habit("Glitch"), out="run", **{"env.kwargs": {"reward": loss, "at": 300}})
    assert (
        ("1 reward(s) of about -1e+05 in 25 episodes" in log()) == ("flatters" in log()) == is_told
    )
