"""Runs that earlier code wrote, one for each format version. Never write them anew.

Beside each, later.json has what the release that wrote it made of it: `sac-eval`'s
returns, and the tables and one weight after a resume. From format 3 on, store.py writes one for
each kind of agent.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from sac_cli import load_policy, train
from sac_cli.hydra_app.layers import compose
from sac_cli.reports.results import find_results
from sac_cli.storage import migration
from sac_cli.storage.directory import RunDirectory
from tests.helpers import rows, sh, summary, weights_of
from tests.replay.stories import GAMMA, buffer_for, contents
from tests.storage.store import STORED, behaviour


@pytest.fixture(params=[1, 2])
def run(request):
    shutil.copytree(STORED / f"format_{request.param}", "run")
    assert summary("run")["format_version"] == request.param
    return Path("run")


def test_its_policy_acts_as_it_did(run):
    known = json.loads((run / "actions.json").read_text())
    policy = load_policy(run / "checkpoints" / "last.safetensors")
    np.testing.assert_allclose(policy(np.array(known["observations"])), known["actions"], atol=1e-5)


def test_it_is_reported(run):
    (result,) = find_results([run])
    assert (result.status, result.final_return) == ("finished", summary(run)["final_return"])


def test_it_starts_another_run(run):
    assert train(init=run, total_steps=10)["status"] == "finished"


def test_it_scores_and_exports_as_it_did(run):
    known = json.loads((run / "actions.json").read_text())
    last = "checkpoint=run/checkpoints/last.safetensors"
    scored = json.loads(sh("sac-eval", last, "episodes=3", "json=true").stdout)
    assert scored["returns"] == pytest.approx(
        json.loads((run / "later.json").read_text())["returns"]
    )
    sh("sac-export", last)
    inputs = {"observation": np.float32(known["observations"])}
    (actions,) = onnxruntime.InferenceSession("policy.onnx").run(None, inputs)
    np.testing.assert_allclose(actions, known["actions"], atol=1e-5)


def test_it_resumes_as_the_release_that_wrote_it_would_have(run):
    """In two legs, so that the second reads old and new segments together."""
    later = json.loads((run / "later.json").read_text())
    train(resume=run, total_steps=300)
    assert train(resume=run, total_steps=450)["exact"] is None
    for table in ("metrics", "eval"):
        for ours, theirs in zip(rows(run / f"{table}.csv"), later[table], strict=True):
            for name, cell in theirs.items():
                assert float(ours[name] or "nan") == pytest.approx(
                    float(cell or "nan"), rel=1e-3, nan_ok=True
                )
    np.testing.assert_allclose(weights_of(run)["q1.1.weight"], later["q1.1.weight"], atol=1e-4)


@pytest.mark.parametrize(
    "stored", sorted(STORED.glob("format_[3-9]/*")), ids=lambda run: f"{run.parent.name}-{run.name}"
)
def test_each_kind_of_agent_is_reported_scores_and_resumes_as_it_did(stored):
    run = Path(shutil.copytree(stored, "run"))
    (result,) = find_results([run])
    assert result.final_return == summary(run)["final_return"]
    later, now = json.loads((run / "later.json").read_text()), behaviour(run)
    for name, values in later.items():
        assert now[name] == pytest.approx(values, rel=1e-3, abs=1e-4), name


def test_old_segments_keep_terminations_and_time_outs_of_every_copy():
    """Two copies. Row 0 terminates, row 1 times out, and row 2 times out at the segment's end."""

    def old(seen, discounts, cut, finals, following):
        rows = np.float32([[x, x, 0, x, d] for x, d in zip(seen, discounts, strict=True)])
        finals, following = (np.float32(x).repeat(2).reshape(-1, 2) for x in (finals, following))
        return {"rows": rows, "cut": np.array(cut, int), "finals": finals, "next": following}

    buffer = buffer_for(2, 10)
    buffer.load_segment(
        4, migration.segment(old([1, 2, 3, 4], [0, *[GAMMA] * 3], [1], [20], [30, 6]), 2)
    )
    buffer.load_segment(6, migration.segment(old([5, 6], [GAMMA, 0], [], [], [7, 8]), 2))
    reached = {1: None, 2: 20, 3: 30, 4: 6, 5: 7, 6: None}
    assert contents(buffer) == [
        (x, x, 0, x, *((GAMMA, to, to) if to else ())) for x, to in reached.items()
    ]


def test_an_earlier_config_repeats_its_own_recipe():
    stored = RunDirectory(STORED / "format_2")
    again, then = (
        compose({"config": str(stored.config)}).settings(),
        stored.read_config().settings(),
    )
    assert {key for key in then if again[key] != then[key]} == {"eval.seed", "her"}
