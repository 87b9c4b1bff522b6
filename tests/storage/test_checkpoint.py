import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

from sac_cli import UsageError, load_policy
from tests.helpers import sh


def altered(trained, change):
    source = trained / "checkpoints" / "last.safetensors"
    with safetensors.safe_open(source, "np") as file:
        metadata = json.loads(file.metadata()["sac_cli"])
    tensors = load_file(source)
    change(metadata, tensors)
    save_file(tensors, "altered.safetensors", {"sac_cli": json.dumps(metadata)})
    return "altered.safetensors"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, t: m.update(format_version=99), "version 99, newer .* Upgrade"),
        (lambda m, t: m.pop("format_version"), "no format version"),
        (lambda m, t: m["config"]["networks"].update(hidden=[10**9] * 2), "but the tensor has"),
        (lambda m, t: m["spaces"]["observation"]["parts"][0].update(shape=[10**12]), "tensor has"),
        (
            lambda m, t: m["spaces"]["action"]["parts"][0].update(shape=[10**12]),
            "metadata is unreadable",
        ),
        (
            lambda m, t: m["spaces"]["action"]["parts"][0].update(dtype="O"),
            "metadata is unreadable",
        ),
        (lambda m, t: m.update(config=[]), "metadata is unreadable"),
        (lambda m, t: m["config"].update(gamma="${oc.env:HOME}"), "gamma must be"),
        (lambda m, t: t.pop("q1.0.bias"), "q1.0.bias"),
        (lambda m, t: t["policy.0.bias"].fill(np.nan), "policy.0.bias is not finite"),
    ],
)
def test_false_metadata_is_refused(trained, change, message):
    with pytest.raises(UsageError, match=message):
        load_policy(altered(trained, change))


@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_a_cut_off_file_is_refused(trained, length):
    Path("cut").write_bytes((trained / "checkpoints/last.safetensors").read_bytes()[:length])
    with pytest.raises(UsageError, match="cut off"):
        load_policy("cut")


def test_foreign_files_are_refused_and_never_run():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    Path("model.pt").write_bytes(pickle.dumps(Trap()))
    save_file({"weight": np.zeros(3)}, "other.safetensors")
    for name in ("model.pt", "other.safetensors"):
        with pytest.raises(UsageError, match=r"not .* sac-train"):
            load_policy(name)
    assert not Path("ran").exists()


@pytest.mark.parametrize("env", ["trap:Pendulum-v1", "trap.py:Env"])
def test_code_that_a_checkpoint_names_is_not_imported(trained, env):
    Path("trap.py").write_text("open('ran', 'w').close()\n")
    file = altered(trained, lambda metadata, _: metadata["config"]["env"].update(id=env))
    assert sh("sac-eval", f"checkpoint={file}", status=2).stderr.endswith(f" env={env}\n")
    assert not Path("ran").exists()
