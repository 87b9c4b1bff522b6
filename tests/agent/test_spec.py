import numpy as np
import pytest

from sac_cli.agent.policy import Policy
from sac_cli.agent.spec import AgentSpec
from sac_cli.hydra_app.layers import compose
from tests.helpers import learner_for, random_inputs, spaces_of

ACTIVATIONS = {"tanh": np.tanh, "silu": lambda x: x / (1 + np.exp(-x))}


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_the_critics_are_the_networks_that_the_settings_describe(name, layer_norm):
    def shrink(weights):  # A variance near layer normalisation's epsilon.
        for key in ("q1.0.weight", "q1.0.bias", "q2.0.weight", "q2.0.bias"):
            weights[key] *= 0.01 if layer_norm else 1

    settings = {"networks.activation": name, "critic.layer_norm": layer_norm, "batch_size": 8}
    learner = learner_for("fused", 3, 1, shrink, networks=[9], **settings)
    weights, (batch, noise) = learner.weights(), random_inputs(np.random.default_rng(0), learner, 3)
    learner.update(batch, noise)
    q = []
    for critic in ("q1", "q2"):
        x = np.hstack(batch[:2]) @ weights[f"{critic}.0.weight"].T + weights[f"{critic}.0.bias"]
        if layer_norm:
            x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        q.append(
            ACTIVATIONS[name](x) @ weights[f"{critic}.1.weight"].T + weights[f"{critic}.1.bias"]
        )
    assert learner.statistics().q == pytest.approx(np.mean(q), abs=1e-5)


@pytest.mark.parametrize("log_std", [-1, 5])
def test_the_numpy_policy_samples_as_the_learner_does(log_std):
    def spread(weights):
        weights["policy.1.bias"][1] = log_std

    learner = learner_for("fused", 3, 1, spread, networks=[9])
    policy = Policy(AgentSpec.of(compose({"networks": [9]}), spaces_of(3, 1)), learner.weights())
    seen = np.random.default_rng(0).standard_normal((50, 3), np.float32)
    noise = np.random.default_rng(1).standard_normal((50, 1), np.float32)
    sampled = policy.act(seen, np.random.default_rng(1))
    np.testing.assert_allclose(sampled, learner.act(seen, noise), atol=1e-4)
