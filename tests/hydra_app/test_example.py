"""The example project, as its README says, from an installed wheel and outside the checkout."""

import json
import os
import re
import shlex
import shutil
import sqlite3
import sys
from pathlib import Path

from tests.helpers import ROOT, sh, summary


def test_the_oven_project_runs_from_a_wheel(tmp_path):
    sh("python", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist", cwd=ROOT)
    (wheel,) = Path("dist").glob("*.whl")
    sh("python", "-m", "pip", "install", "--no-deps", "--no-index", "--target=site", wheel)
    shutil.copytree(ROOT / "examples" / "oven", "oven")
    # Without `site`'s .pth files the checkout is not on the path, but the libraries are.
    libraries = [entry for entry in sys.path if entry.endswith("site-packages")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *libraries])}

    def run(line, *more):
        command = "python", "-S", "-m", "sac_cli.cli.train", *shlex.split(line)[1:], *more
        return sh(*command, cwd="oven", env=env).stdout

    plain, heavy, widths, search = re.findall(
        r"(?m)^sac-train .*", Path("oven/README.md").read_text()
    )
    assert str(tmp_path / "site") in run(plain, "--info", "searchpath")
    assert int(re.search(r"Final return: .* success (\d+)%", run(plain))[1]) >= 70
    run(heavy, "total_steps=50")
    assert [summary(path)["steps"] for path in Path("oven/runs/load_4.0").iterdir()] == [50]
    assert "networks.hidden=[64" in run(widths, "total_steps=50", "seed=0", "out=widths")
    assert summary("oven/widths/tiny_0")["status"] == "finished"
    run(search, "total_steps=50", "hydra.sweeper.n_trials=2", "leaders=0", "out=search")
    study = sqlite3.connect("oven/search/study.db")
    assert study.execute("select direction from study_directions").fetchall() == [("MAXIMIZE",)]
    assert set(study.execute("select param_name from trial_params")) == {("lr",), ("n_step",)}


def test_the_page_leads_from_the_ovens_pid_to_a_policy_that_beats_it():
    shutil.copytree(ROOT / "examples" / "oven", "oven")
    page = (ROOT / "docs" / "from-a-controller.md").read_text("utf-8").replace("\\\n", "")
    record, learn, judge = map(shlex.split, re.findall(r"(?m)^sac-.*", page))
    pid = json.loads(sh(*record, "json=true", cwd="oven").stdout)
    sh(*learn, cwd="oven")
    policy = json.loads(sh(*judge, "json=true", cwd="oven").stdout)
    assert policy["return_mean"] > pid["return_mean"] + 2
