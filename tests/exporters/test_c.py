"""The C export, compiled and run beside `load_policy`."""

import ctypes
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from sac_cli import UsageError
from sac_cli.agent.policy import Policy
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import MASKED, MEAN, SCALE, initial_weights
from sac_cli.config.schema import ACTIVATIONS
from sac_cli.exporters.export import export
from sac_cli.hydra_app.layers import compose
from tests.helpers import sh, spaces_of
from tests.kinds import leaves_of
from tests.runs.test_any_space import CAMERA, leaves, nested

FLAGS = ["-std=c99", "-pedantic", "-O2", "-Wall", "-Wextra", "-Werror", "-Wdouble-promotion"]


def policy_for(seen, acted, masked=False, **chosen):
    spec = AgentSpec.of(compose({"networks": [9, 70]} | chosen), spaces_of(seen, acted))
    weights = initial_weights(spec, 0)
    weights["policy.2.weight"] *= 5
    for name, value in ((MEAN, 0.3), (SCALE, 0.9), (MASKED, masked)):
        weights.get(name, np.zeros(1))[:] = value
    return Policy(spec, weights)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@settings(max_examples=20)
@given(
    nested(leaves),
    nested(leaves),
    st.sampled_from([1, 2, 4]),
    st.sampled_from(ACTIVATIONS),
    st.booleans(),
    st.booleans(),
)
def test_it_compiles_cleanly_and_acts_as_the_policy_does(
    seen, acted, history, activation, normalised, masked
):
    chosen = {"observation.history": history, "networks.activation": activation}
    policy = policy_for(seen, acted, masked, normalise={"observations": normalised}, **chosen)
    file = Path(tempfile.mkdtemp(dir=".")).absolute() / "linear.c"
    export(policy, file, {"task": "*/ #error ??/\n é"})
    library = file.with_suffix(".so")
    subprocess.run(["cc", *FLAGS, "-shared", "-fPIC", file, "-o", library, "-lm"], check=True)
    compiled, rng = ctypes.CDLL(str(library)), np.random.default_rng(0)
    seen.seed(0)
    for step in range(12):
        if step == 7:
            policy.reset(), compiled.linear_reset()
        observation = seen.sample()
        mask = rng.random(policy.spaces.action.choices) < 0.6 if policy.needs_mask else None
        action = policy(observation, action_mask=mask)
        expected = np.hstack([np.ravel(value) for _, _, value in leaves_of(acted, action)])
        flat = np.float32([*spaces.flatten(seen, observation), *(() if mask is None else mask)])
        found = np.zeros(len(expected), np.float32)
        compiled.linear(flat.ctypes, found.ctypes)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("seen", "name", "message"),
    [
        (CAMERA, "p.c", "sees images"),
        (2, "my-policy.c", "letters, digits"),
        (2, "main.c", "called main"),
        (2, "mine.c", "not from sac-export"),
    ],
)
def test_what_it_refuses(seen, name, message):
    Path("mine.h").write_text("int mine;")
    with pytest.raises(UsageError, match=message):
        export(policy_for(seen, 1), Path(name))
    assert not Path(name).exists()


def test_an_onnx_file_says_what_it_is_for(trained):
    sh("sac-export", f"checkpoint={trained}/checkpoints/last.safetensors")
    facts = {each.key: each.value for each in onnx.load("policy.onnx").metadata_props}
    assert (facts["task"], facts["step"]) == ("Pendulum-v1", "500")
    assert json.loads(facts["inputs"]) == {"observation": ["[0:3] observation"]}
    assert json.loads(facts["bounds"]) == {"action": {"low": [-2], "high": [2]}}
