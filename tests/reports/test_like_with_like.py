import csv
import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from sac_cli import UsageError, train
from tests.helpers import ROOT, habit, quick_arguments, quick_train, rows, sh, summary, toy


def report(runs="runs"):
    return json.loads(sh("sac-report", f"runs={runs}", "json=true").stdout)


def test_every_seed_is_evaluated_from_the_same_start_states():
    quick_train(out="first", total_steps=5)

    def score(**settings):  # Of the same weights: nothing is learned in five steps.
        return quick_train(init="first", total_steps=5, **settings)["final_return"]

    assert score(seed=1) == score(seed=2) != score(seed=2, **{"eval.seed": 9})


def test_old_and_new_runs_are_not_pooled():
    shutil.copytree(ROOT / "tests/storage/stored/format_1", "runs/old")
    train(config="runs/old/config.yaml", seed=77, out="runs/new")
    assert sorted(len(row["seeds"]) for row in report()) == [1, 1]
    assert "other start states" in sh("sac-report", "runs=runs").stdout


@pytest.mark.parametrize("edited", ["robot/plant.py", "robot/parts/gears.py", "lib/physics.py"])
def test_runs_across_an_edit_are_kept_apart(edited, monkeypatch):
    for file in ("robot/parts/gears.py", "lib/physics.py"):
        Path(file).parent.mkdir(parents=True)
        Path(file).write_text("RATIO = 1\n")
    monkeypatch.syspath_prepend("lib")
    imports = "import physics\nfrom parts import gears\nfrom tests.habits import Cart\n"
    Path("robot/plant.py").write_text(imports)
    sys.modules.pop("physics", None)

    def run(seed, added):
        Path(edited).write_text(Path(edited).read_text() + added)
        quick_train("robot/plant.py:Cart", seed=seed, total_steps=30, out=f"runs/{seed}")

    run(0, "")
    run(1, "\n# Only a comment.\n")
    run(2, "RATIO = 2\n")
    assert sorted(row["seeds"] for row in report()) == [[0, 1], [2]]
    assert "code was edited" in sh("sac-report", "runs=runs").stdout
    for seed in (0, 2):
        train("robot/plant.py:Cart", resume=f"runs/{seed}", total_steps=40)
        assert ("code has changed" in Path(f"runs/{seed}/train.log").read_text()) == (seed == 0)
    assert sorted(row["seeds"] for row in report()) == [[0], [1], [2]]


@pytest.mark.parametrize("env", ["Mine", "'Mine-v0'"])
def test_a_script_is_told_apart_by_what_makes_its_task_and_not_by_its_seed(monkeypatch, env):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for seed, price in enumerate([1, 1, 2]):
        Path("script.py").write_text(
            f"import gymnasium as gym, sac_cli, tests.habits\nPRICE = {price}\n"
            "class Mine(tests.habits.Cart):\n"
            "    def pay(self): return PRICE * super().pay()\n"
            "paid = lambda env: gym.wrappers.TransformReward(env, lambda r: PRICE * r)\n"
            "make = lambda: paid(gym.make('Pendulum-v1'))\n"
            "gym.register('Mine-v0', make)\n"
            f"sac_cli.train({env}, total_steps=5, seed={seed}, out='runs/{seed}')"
        )
        sh("python", "script.py")
    assert sorted(row["seeds"] for row in report()) == [[0, 1], [2]]


def test_a_setting_whose_seeds_crashed_does_not_win():
    for tau, seed, final in ((0.1, 0, -1), (0.1, 1, None), (0.2, 0, -5), (0.2, 1, -6)):
        file = Path(
            quick_train(tau=tau, seed=seed, total_steps=5, out=f"runs/{tau}-{seed}")["directory"],
            "summary.json",
        )
        ending = {"final_return": final, "status": "finished" if final else "failed"}
        file.write_text(json.dumps(json.loads(file.read_text()) | ending))
    assert [(row["mean"], row["failed"]) for row in report()] == [(-5.5, 0), (-1, 1)]
    stdout = sh("sac-report", "runs=runs").stdout
    assert "seeds  failed" in stdout and "Seeds of #2 failed" in stdout
    table = csv.DictReader(Path("runs/report.csv").read_text().splitlines())
    assert [row["failed"] for row in table] == ["0", "1", ""]


def test_a_process_that_died_counts_as_failed():
    quick = quick_arguments(env=toy("Faulty"), total_steps=300)
    sh("sac-train", *quick, "env.kwargs.fault=exit", "out=runs/0", status=3)
    Path("mended").touch()
    sh("sac-train", *quick, "env.kwargs.fault=exit", "seed=1", "out=runs/1")
    assert [(row["seeds"], row["failed_seeds"]) for row in report()] == [([1], [0])]


def test_episodes_that_we_cut_off_are_marked_wherever_their_figure_is():
    quick = quick_arguments(env=toy("Endless"), total_steps=10)
    lines = sh("sac-train", *quick, "out=runs/one").stdout.splitlines()
    lines += sh("sac-train", "-m", *quick, "out=sweep").stdout.splitlines()
    lines += sh("sac-eval", "checkpoint=runs/one", "trust=true", "episodes=1").stdout.splitlines()[
        :2
    ]
    lines += sh("sac-report", "runs=runs").stdout.splitlines()
    with_figure = [line for line in lines if "10,000" in line and "Note" not in line]
    assert len(with_figure) == 7 and all("(cut off)" in line for line in with_figure)
    assert rows("runs/one/eval.csv")[0]["cut_off"] == "1" and summary("runs/one")["final_cut_off"]
    assert report()[0]["cut_off"] and "10,000 (cut off)" in Path("runs/report.html").read_text()


def test_the_terminal_shows_length_and_success_beside_the_return():
    quick = *quick_arguments(env=habit("Judged"), total_steps=10), "env.kwargs.value=1"
    assert sh("sac-train", *quick).stdout.count("length 20  success 100%") == 2
    stdout = sh("sac-train", "-m", *quick).stdout
    assert "length 20  success 100%" in stdout and "20     100%" in stdout


def test_init_keeps_the_task_and_the_objective_unless_they_are_typed():
    task = {"env.kwargs": {"gain": 0.1, "note": "a"}, "env.max_episode_steps": 7}
    quick_train(
        toy("Slider"), out="first", gamma=0.8, reward_scale=3, alpha=0.05, total_steps=5, **task
    )
    with pytest.raises(UsageError, match="trust=true"):
        train(init="first")
    tuned = sh(
        "sac-train", "init=first", "trust=true", "total_steps=5", "env.kwargs.note=b", "out=second"
    )
    assert "env.kwargs.gain=0.1" in tuned.stdout and "gamma=0.8 reward_scale=3" in tuned.stdout
    config = Path("second/config.yaml").read_text()
    for line in (
        "gain: 0.1",
        "note: b",
        "steps: 7",
        "gamma: 0.8",
        "scale: 3",
        "learned: false",
        "value: 0.05",
    ):
        assert line in config
    typed = sh(
        "sac-train", "init=first", "trust=true", "gamma=0.5", "alpha=learned", "--cfg", "job"
    )
    assert "gamma: 0.5" in typed.stdout and "learned: true" in typed.stdout


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("alpha=0.2 alpha.target_entropy=-2", "alpha.target_entropy"),
        ("-m alpha=0.2,0.5 alpha.target_entropy=-2", "alpha.target_entropy"),
        ("eval.episodes=0 eval.seed=3", "eval.seed"),
        ("env.subprocesses=true", "env.subprocesses"),
    ],
)
def test_a_setting_without_effect_is_refused_by_name(line, named):
    assert f"{named} has no effect" in sh("sac-train", *line.split(), "--cfg=job", status=2).stderr


def test_in_a_sweep_a_setting_needs_an_effect_in_only_some_jobs():
    line = "-m alpha=0.2,learned alpha.target_entropy=-2,-3 --cfg=job"
    assert sh("sac-train", *line.split()).stdout.count("target_entropy:") == 3


class Planet:
    def __init__(self, gravity):
        self.gravity = gravity

    def pendulum(self):
        return gym.make("Pendulum-v1", g=self.gravity)

    __call__ = pendulum


@pytest.mark.parametrize(
    "maker",
    [lambda planet: planet.pendulum, lambda planet: planet, lambda planet: lambda: planet()],
    ids=["method", "object", "closure"],
)
def test_the_object_behind_a_function_tells_tasks_apart(maker):
    for seed, gravity in enumerate((2, 2, 9)):
        quick_train(maker(Planet(gravity)), seed=seed, total_steps=2, out=f"runs/{seed}")
    assert sorted(row["seeds"] for row in report()) == [[0, 1], [2]]


def test_auto_is_pooled_with_what_it_came_to():
    typed = {}, {"backend": "fused"}, {"her": False}, {"observation.images": False}
    for seed, settings in enumerate((*typed, {"backend": "torch"})):
        quick_train(seed=seed, total_steps=2, out=f"runs/{seed}", **settings)
    assert sorted(row["seeds"] for row in report()) == [[0, 1, 2, 3], [4]]


def test_no_cell_is_a_formula_with_either_separator():
    for note in ("a;=3+3", 'b;"@x', "c"):
        quick_train(
            toy("Slider"), total_steps=2, out=f"runs/{note[0]}", **{"env.kwargs.note": note}
        )
    sh("sac-report", "runs=runs")
    lines = Path("runs/report.csv").read_text("utf-8").splitlines()
    cells = [cell for mark in ",;" for row in csv.reader(lines, delimiter=mark) for cell in row]
    assert "3+3" in "".join(cells)
    assert not [cell for cell in cells if cell.lstrip('"').startswith(("=", "@"))]


def test_labels_do_not_break_within_a_word_on_a_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for seed, share in enumerate((-0.123456, -0.123456, -0.654321, -0.654321)):
        settings = {"alpha.entropy_per_action": share}
        quick_train(toy("Slider"), seed=seed, total_steps=2, out=f"runs/{seed}", **settings)
    assert "alpha.entropy_per_action=-0.654321" in sh("sac-report", "runs=runs").stdout
