"""Runs that earlier code wrote, one for each format version. Never write them anew."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from sac_cli import load_policy, train
from sac_cli.reports.results import find_results
from sac_cli.storage.files import read_state
from tests.helpers import rows, summary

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


def test_it_resumes_with_all_that_it_had(run):
    before, table = read_state(run / "resume/state.safetensors")[0], rows(run / "metrics.csv")
    assert train(resume=run, total_steps=251)["updates"] == 151
    after = read_state(run / "resume/state.safetensors")[0]
    old, new = (state["loop"]["trainer"] for state in (before, after))
    assert new.keys() >= old.keys() and after["segments"] == [[0, 250], [250, 251]]
    for name, values in old["learner"]["weights"].items():
        np.testing.assert_allclose(new["learner"]["weights"][name], values, atol=0.01)
    assert rows(run / "metrics.csv")[:2] == table[:2]
