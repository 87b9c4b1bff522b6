"""An export is the policy on real observations, and never hides a dead sensor."""

import ctypes
import json
import re
import shutil
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces

from sac_cli import RunError, UsageError, load_policy
from sac_cli.exporters import interface
from sac_cli.exporters.export import export
from tests.exporters.test_c import FLAGS, policy_for
from tests.helpers import habit, quick_train

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
OK, NOT_FINITE, OUT_OF_RANGE = 0, 1, 2


def compiled(policy, *flags, name="control"):
    """A function from an observation to the status and the action, which starts as 7."""
    export(policy, Path(f"{name}.c"))
    library = Path(f"{name}.so").absolute()
    command = ["cc", *FLAGS, *flags, "-fPIC", "-c", f"{name}.c"]
    subprocess.run(command, check=True)
    subprocess.run(["cc", "-shared", f"{name}.o", "-o", library, "-lm"], check=True)
    function = getattr(ctypes.CDLL(str(library)), name)

    def call(observation):
        seen, action = np.float32(observation), np.float32([7])
        return function(seen.ctypes, action.ctypes), action[0]

    return call


def in_onnx(policy, observations):
    export(policy, Path("policy.onnx"))
    session = onnxruntime.InferenceSession("policy.onnx")
    dtype = "f8" if "double" in session.get_inputs()[0].type else "f4"
    return session.run(None, {"observation": np.array(observations, dtype)})[0]


@needs_cc
@pytest.mark.parametrize("flags", [(), ("-ffast-math",)])
def test_c_refuses_what_is_not_finite_and_keeps_its_action_and_history(flags):
    policy = policy_for(2, 1, **{"observation.history": 3})
    control = compiled(policy, *flags)
    for observation in np.random.default_rng(0).standard_normal((5, 2)):
        for dead in (np.nan, np.inf, -np.inf):
            assert control([observation[0], dead]) == (NOT_FINITE, 7)
        assert control(observation) == (OK, pytest.approx(policy(observation)[0], abs=1e-4))


@needs_cc
def test_c_and_onnx_know_the_range_that_training_saw():
    seen = []

    class Noting(gym.ObservationWrapper):
        def observation(self, observation):
            seen.append(observation)
            return observation

    quick_train(lambda: Noting(gym.make("Pendulum-v1")), out="run", **{"eval.episodes": 0})
    policy = load_policy("run")
    low, high, _ = policy.trained_range
    np.testing.assert_allclose([low, high], [np.min(seen, 0), np.max(seen, 0)], atol=0.05)

    control, width = compiled(policy), high[2] - low[2]
    assert control([1, 0, high[2] + 0.9 * width])[0] == OK
    for speed in (high[2] + 1.1 * width, low[2] - 1.1 * width):
        assert control([1, 0, speed]) == (OUT_OF_RANGE, pytest.approx(policy([1, 0, speed])[0]))
    listed = re.findall(r"observation\[\d\]  from (\S+) to (\S+)", Path("control.h").read_text())
    assert np.float32(listed).T.tolist() == [low.tolist(), high.tolist()]

    export(policy, Path("policy.onnx"))
    facts = {each.key: each.value for each in onnx.load("policy.onnx").metadata_props}
    stated = json.loads(facts["trained_range"])["observation"]
    assert stated == {"low": low.tolist(), "high": high.tolist()}


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("acted", [1, spaces.Discrete(3)], ids=["amount", "choice"])
def test_onnx_gives_no_ordinary_action_for_what_is_not_finite(acted, normalised):
    policy = policy_for(2, acted, normalise={"observations": normalised})
    sound, *dead = in_onnx(policy, [[0, 1], [0, np.nan], [np.inf, 1], [0, -np.inf]]).ravel()
    assert sound == pytest.approx(np.ravel(policy([0, 1]))[0], abs=1e-4)
    assert np.isnan(dead).all() if acted == 1 else dead == [np.iinfo(np.int64).min] * 3


def test_a_large_coordinate_keeps_its_detail(monkeypatch):
    far = {"env.kwargs.offset": 5.4e6, "algo": "sac_plus", "total_steps": 600}
    quick_train(habit("Units"), out="run", **far)
    policy, places = load_policy("run"), 5.4e6 + np.linspace(-1, 1, 200)[:, None]
    np.testing.assert_allclose(in_onnx(policy, places), policy(places), atol=1e-3)
    with pytest.raises(UsageError, match="detail a float would lose"):
        export(policy, Path("policy.c"))

    monkeypatch.setattr(interface, "input_type", lambda _: np.dtype("f4"))
    with pytest.raises(RunError):  # The check itself sees the loss.
        export(policy, Path("coarse.onnx"))


def test_an_action_far_from_zero_keeps_its_detail():
    policy = policy_for(2, spaces.Box(1e8, 1e8 + 4, (1,), np.float64))
    observations = np.random.default_rng(0).standard_normal((50, 2)).astype("f4")
    np.testing.assert_allclose(in_onnx(policy, observations), policy(observations), 0, 1e-3)


@needs_cc
def test_each_name_in_the_included_headers_compiles_or_is_refused():
    policy, source = policy_for(2, 1), "#include <math.h>\n#include <stdint.h>\n"
    text = subprocess.run(["cc", "-E", "-dD", "-P", "-"], input=source, text=True, stdout=-1).stdout
    names = {*re.findall(r"\b[A-Za-z]\w*", text), "printf", "malloc", "x", "status", "observation"}
    for name in sorted(names):
        try:
            export(policy, Path(f"{name}.c"))
        except UsageError:
            continue
        subprocess.run(["cc", "-fsyntax-only", "-Wall", "-Werror", f"{name}.c"], check=True)
    assert Path("status.c").exists() and not Path("NAN.c").exists()
