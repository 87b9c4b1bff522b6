import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sac_cli.hydra_app.layers import compose
from sac_cli.reports.ranking import rank
from sac_cli.reports.results import find_results
from sac_cli.storage.directory import RunDirectory
from tests.helpers import quick_train, sh
from tests.toys import Slider

HOSTILE = [
    '<img src=x onerror="document.title=1">',
    "=cmd|' /C calc'!A0",
    "$\\bad{$ [red]\x1b[2J 机器人",
]


def write_runs(returns, status="finished", **settings):
    """Runs with chosen final returns, one for each seed."""
    for seed, final in enumerate(returns):
        run = RunDirectory(Path("runs", str(len(list(Path().glob("runs/*"))))))
        run.path.mkdir(parents=True)
        run.write_config(compose(settings | {"seed": seed}))
        run.write_summary({"status": status, "steps": 20, "final_return": final})
        run.evaluations.write_text(f"step,return_mean,seconds\n10,0,1\n20,{final},2\n")
    return run


def ranking():
    return rank(find_results([Path("runs")]))


def test_groups_are_ranked_by_mean_with_what_differs():
    write_runs([1, 3, 8], alpha=0.2)
    write_runs([100, 101, 102], gamma=0.9)
    write_runs([50], alpha=0.2, gamma=0.9)
    best, single, worst = json.loads(sh("sac-report", "runs=runs", "json=true").stdout)
    assert best["settings"] == {"alpha": "learned", "gamma": 0.9} and best["seeds"] == [0, 1, 2]
    assert (best["mean"], best["iqm"], best["ci_low"]) == pytest.approx(
        (101, 101, 98.5159), abs=1e-4
    )
    assert single["ci_low"] is single["ci_high"] is None
    assert worst["command"] == "sac-train -m env=Pendulum-v1 alpha=0.2 seed=0,1,2"
    table = list(csv.DictReader(Path("runs/report.csv").read_text().splitlines()))
    assert [float(row["mean"]) for row in table] == [101, 50, 4]
    assert Path("runs/curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_recipe_is_named_by_its_one_word():
    write_runs([3], algo="sac_plus")
    write_runs([2], algo="sac_plus", tau=0.005)
    write_runs([1], algo="sac_v2", batch_size=128)  # The recipe's too, but typed.
    labels = [group.label for group in ranking().groups]
    assert labels == ["algo=sac_plus", "algo=sac_plus tau=0.005", "algo=sac_v2 batch_size=128"]


@pytest.mark.parametrize(
    ("leader", "verdict"),
    [
        ([100, 101, 102], "#1 is ahead of every other group"),
        ([0, 1, 300], "cannot separate #1 from #2"),
        ([300], "One seed gives no interval, and cannot show"),
    ],
)
def test_one_lucky_seed_does_not_win(leader, verdict):
    write_runs([1, 3, 8])
    write_runs(leader, tau=0.1)
    assert verdict in ranking().leaderboards[0].verdict


def test_environments_are_never_pooled():
    write_runs([1, 2])
    write_runs([500, 600], env="Hopper-v5")
    write_runs([700, 800], env="Hopper-v4")
    assert [(group.rank, group.score.mean) for group in ranking().groups] == [
        (1, 750),
        (1, 550),
        (1, 1.5),
    ]


def test_functions_are_told_apart_by_what_they_make():
    for seed, gain in enumerate([0.1, 0.2, 0.2]):
        quick_train(lambda gain=gain: Slider(gain), seed=seed, total_steps=5, out=f"runs/{seed}")
    assert sorted(group.seeds for group in ranking().groups) == [[0], [1, 2]]


def test_an_easier_task_is_not_called_a_winner():
    write_runs([1, 2, 3])
    write_runs([101, 102, 103], **{"env.max_episode_steps": 5})
    assert "easier task" in ranking().leaderboards[0].verdict


def test_what_cannot_be_ranked_is_listed_and_not_averaged_in():
    write_runs([1, 2])
    write_runs([90])
    write_runs([90], status="failed")
    write_runs([90], status="running")
    write_runs([None], tau=0.1)
    write_runs([float("nan")], tau=0.2)
    write_runs([90]).summary.write_text('{"status": "fin')
    write_runs([90]).config.write_text("[")
    write_runs([90]).evaluations.unlink()
    Path("runs/loop").symlink_to(Path("runs").absolute())
    result = ranking()
    assert [group.score.mean for group in result.groups] == [1.5]
    statuses = ["repeated", "failed", "running", "finished", *["unreadable"] * 4]
    assert [run.status for run in result.left_out] == statuses
    assert sh("sac-report", "runs=runs").stdout.count("unreadable.") >= 4


def test_users_words_stay_text_in_the_terminal_the_table_and_a_browser(tmp_path):
    for index, text in enumerate(HOSTILE):
        write_runs([index, index + 1], **{"env.kwargs.note": text.replace("${", "")})
    result = sh("sac-report", "runs=runs", env=os.environ | {"COLUMNS": "200"})
    stdout = result.stdout
    assert not result.stderr
    assert "[red]\\x1b[2J" in stdout and "\x1b" not in stdout
    with Path("runs/report.csv").open(newline="") as file:
        assert "'" + HOSTILE[1] in [row["env.kwargs.note"] for row in csv.DictReader(file)]

    browser = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if browser is None and "CI" not in os.environ:
        pytest.skip("needs chromium on PATH")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    flags += [f"--user-data-dir={tmp_path}/profile"] + ["--no-sandbox"] * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
    address = Path("runs/report.html").absolute().as_uri()
    page = subprocess.run([browser, *flags, "--dump-dom", address], capture_output=True, text=True)
    assert "<title>SAC report</title>" in page.stdout and "&lt;img src=x" in page.stdout
    assert page.stdout.count("<img") == page.stdout.count('src="data:image/png') == 1
    assert page.stdout.count("<code>sac-train -m") == 3


def test_a_single_run_shows_its_diagnostics(trained):
    sh("sac-report", f"runs={trained}", "out=page")
    assert "entropy against steps" in Path("page/report.html").read_text()
    assert Path("page/curves.png").read_bytes() == (trained / "curves.png").read_bytes()
