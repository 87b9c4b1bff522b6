"""Each setting of the agent, from training through a resume to `load_policy` and ONNX."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from sac_cli import load_policy, train
from sac_cli.exporters.export import export
from tests.helpers import assert_same_run, learner_for, quick_train, same_weights, toy, weights_of

FEATURES = [
    {"n_step": 3, "env.num": 2, "env.subprocesses": False, "buffer_size": 150, "batch_size": 16},
    {"critic.hidden": [70, 9, 40]},
    {"lr_decay": {"to": 1e-5, "steps": 120}},
    *({"networks.activation": name} for name in ("tanh", "elu", "silu")),
]


@pytest.mark.parametrize("feature", FEATURES, ids=str)
def test_it_matters_resumes_exactly_and_acts_alike_everywhere(feature, backend):
    settings = {"backend": backend, "total_steps": 260, "algo": "sac_v2"} | feature
    assert quick_train(toy("Slider"), out="whole", **settings)["backend"] == backend
    quick_train(toy("Slider"), out="parts", **settings | {"total_steps": 186})
    train(toy("Slider"), resume="parts", total_steps=260)
    assert_same_run("whole", "parts")
    del settings[next(iter(feature))]
    quick_train(toy("Slider"), out="without", **settings)
    assert not same_weights(weights_of("whole"), weights_of("without"))

    seen = np.random.default_rng(0).normal(0, 2, (20, 2)).astype(np.float32)
    trained = {"change": lambda weights: weights.update(weights_of("whole")), "networks": [16, 16]}
    acted = learner_for(settings.pop("backend"), 2, 1, **trained, **settings | feature).act(
        seen, 0 * seen[:, :1]
    )
    policy = load_policy("whole/checkpoints/last.safetensors")
    export(policy, Path("policy.onnx"))
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observation": seen})
    np.testing.assert_allclose(policy(seen), acted, atol=1e-5)
    np.testing.assert_allclose(exported, acted, atol=1e-5)
