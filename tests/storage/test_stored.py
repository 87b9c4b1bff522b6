"""Runs that earlier code wrote, one for each format version. Never write them anew.

Beside each, later.json has what the release that wrote it made of it: `sac-eval`'s
returns, and the tables and one weight after resuming to step 450.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from sac_cli import load_policy, train
from sac_cli.reports.results import find_results
from tests.helpers import rows, sh, summary, weights_of

STORED = Path(__file__).parent / "stored"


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
    assert train(resume=run, total_steps=450)["exact"]
    for table in ("metrics", "eval"):
        for ours, theirs in zip(rows(run / f"{table}.csv"), later[table], strict=True):
            for name, cell in theirs.items():
                assert float(ours[name] or "nan") == pytest.approx(
                    float(cell or "nan"), rel=1e-3, nan_ok=True
                )
    np.testing.assert_allclose(weights_of(run)["q1.1.weight"], later["q1.1.weight"], atol=1e-4)
