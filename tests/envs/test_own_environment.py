from pathlib import Path

import pytest

from sac_cli import UsageError
from sac_cli.collection import evaluation
from tests.helpers import assert_same_run, quick_train, rows, toy


@pytest.mark.parametrize(
    ("env", "kwargs", "advice"),
    [
        ("with_spaces", {"kind": "one_of"}, "action is a OneOf. Make it a Tuple"),
        ("with_spaces", {"kind": "integers"}, "is unbounded"),
        ("with_spaces", {"kind": "infinite"}, "real limits"),
        ("with_spaces", {"kind": "largest"}, "stand-in for infinity"),
        ("with_spaces", {"kind": "choices"}, "the limit is 100,000"),
        ("with_spaces", {"kind": "sequence"}, "no fixed size"),
        ("with_spaces", {"kind": "shape"}, r"has shape \(2,\), but its space has \(3,\)"),
        ("with_spaces", {"kind": "key"}, r"observation\['angle'\] is missing"),
        ("with_spaces", {}, "needs env.kwargs.kind"),
        ("OldStep", {}, "old Gym API"),
        ("ArrayFlag", {}, "one truth value for terminated"),
        ("OldReset", {}, "old Gym API"),
        ("BareReset", {}, "old Gym API"),
        ("Slidr", {}, "Did you mean Slider"),
        ("Slider", {"gian": 1}, "Did you mean gain"),
    ],
)
@pytest.mark.parametrize("limit", [None, 10])
def test_the_usual_mistakes_become_advice(env, kwargs, advice, limit):
    with pytest.raises(UsageError, match=advice):
        quick_train(toy(env), **{"env.kwargs": kwargs, "env.max_episode_steps": limit})
    assert not list(Path().iterdir())


@pytest.mark.parametrize("env", ["Reusing", "Loose", "NanAtTermination"])
@pytest.mark.parametrize("copies", [1, 3])
def test_harmless_habits_change_nothing(env, copies):
    settings = {"env.num": copies, "env.subprocesses": False, "env.kwargs.gain": 0.8}
    quick_train(toy("Slider"), out="tidy", **settings)
    quick_train(toy(env), out="other", **settings)
    assert any(float(row["episode_length"]) < 25 for row in rows("other/metrics.csv"))
    assert_same_run("tidy", "other")


def test_a_file_imports_its_neighbours_and_leaves_nothing_behind():
    folder = Path("my robots, é=[1]")
    folder.mkdir()
    (folder / "neighbour_parts.py").write_text("from tests.toys import Slider\n")
    (folder / "robot.py").write_text("from neighbour_parts import Slider as Robot\n")
    assert quick_train(f"{folder}/robot.py:Robot")["status"] == "finished"
    assert sorted(path.name for path in folder.iterdir()) == ["neighbour_parts.py", "robot.py"]


@pytest.mark.parametrize("env", ["Pendulum-v1", "registering:Own-v0", toy("Endless")])
def test_the_time_limit_can_be_set_for_every_kind_of_id(env):
    register = "gymnasium.register('Own-v0', 'tests.toys:Endless', max_episode_steps=7)"
    Path("registering.py").write_text(f"import gymnasium\n{register}\n")
    quick_train(env, out="run", **{"env.max_episode_steps": 250})
    assert {row["length_mean"] for row in rows("run/eval.csv")} == {"250.0"}


def test_each_file_gets_its_own_neighbours_as_they_are_now():
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "robot.py").write_text(
            "from gymnasium.wrappers import TransformReward\n"
            "import parameters, tests.toys\n"
            "def make(): return TransformReward(tests.toys.Endless(), parameters.f)"
        )
    for folder, reward in (("a", 1), ("b", 2), ("b", 30)):
        Path(folder, "parameters.py").write_text(f"f = lambda _: {reward}")
        result = quick_train(
            f"{folder}/robot.py:make", total_steps=5, **{"env.max_episode_steps": 1}
        )
        assert result["final_return"] == reward


@pytest.mark.posix
def test_a_simulators_own_processes_can_be_ended():
    quick_train(toy("WithChild"), total_steps=10, **{"env.num": 2, "eval.episodes": 0})
    assert [path.read_text() for path in Path().glob("ended-*")] == ["-15"] * 3


def test_no_time_limit_cannot_hang_an_evaluation():
    assert quick_train(toy("Endless"), out="run")["final_return"] == evaluation.STEP_LIMIT
    assert Path("run/train.log").read_text().count("no time limit") == 1


def test_a_simulator_that_allows_one_instance():
    assert quick_train(toy("OnlyOne"))["best_return"] is not None


def test_success_and_named_info_are_logged_for_each_episode():
    quick_train(toy("Slider"), out="run", **{"env.log_info": ["ones", "absent"]})
    for table, length in (("metrics", "episode_length"), ("eval", "length_mean")):
        for row in rows(f"run/{table}.csv"):
            assert float(row["info/ones"]) == pytest.approx(float(row[length]))
            assert 0 <= float(row["success_rate"]) <= 1 and row["info/absent"] == ""
    assert any(float(row["success_rate"]) > 0 for row in rows("run/metrics.csv"))
    assert "env.log_info names absent" in Path("run/train.log").read_text()


def test_copies_in_subprocesses_step_side_by_side():
    """Each step returns only once all four copies are inside theirs."""
    settings = {"env.num": 4, "eval.episodes": 0, "total_steps": 20}
    assert quick_train(toy("Meeting"), **settings)["steps"] == 20


def test_a_value_that_its_bytes_cannot_hold_is_refused():
    with pytest.raises(UsageError, match="its space holds uint8"):
        quick_train(toy("with_spaces"), **{"env.kwargs.kind": "bytes"})
