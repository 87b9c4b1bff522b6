"""The two learners, from the same weights, batches and noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sac_cli.hydra_app.project import shipped
from sac_cli.learners.fused import network
from tests.helpers import learner_for, random_inputs, same_weights

SMALL = {"networks.hidden": [24, 20], "batch_size": 33}


@pytest.fixture(params=shipped().folders.options("algo"))
def algo(request):
    return request.param


def assert_close(ours, theirs, tolerance):
    """Relative to each tensor's largest entry, so that a wrong scale cannot hide."""
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        limit = tolerance * np.abs(expected).max() + 1e-7
        np.testing.assert_allclose(ours[name], expected, rtol=0, atol=limit, err_msg=name)


def compare_one_update(observation_size, action_size, change=None, draw=0, **settings):
    fused, torch = (
        learner_for(backend, observation_size, action_size, change, **settings)
        for backend in ("fused", "torch")
    )
    batch, noise = random_inputs(np.random.default_rng(draw), fused, observation_size)
    first = batch.observation[:1], noise[0, :1]
    np.testing.assert_allclose(fused.act(*first), torch.act(*first), atol=1e-5)
    fused.update(batch, noise)
    torch.update(batch, noise)
    has_bins = settings.get("algo") == "sac_plus" or settings.get("critic.bins")
    least = 2e-4 if has_bins else 1e-5  # Q is then a sum over ±500.
    assert fused.statistics() == pytest.approx(torch.statistics(), rel=1e-4, abs=least)
    assert_close(fused.gradients(), torch.gradients(), 2e-4)
    return fused.gradients()


@given(
    algo=st.sampled_from(shipped().folders.options("algo")),
    alpha=st.sampled_from(["learned", 0.3, 0]),
    hidden=st.lists(st.sampled_from([1, 7, 16, 63, 64, 65, 128, 131]), min_size=1, max_size=3),
    critic=st.none() | st.lists(st.sampled_from([3, 64, 100, 200]), min_size=1, max_size=3),
    batch_size=st.sampled_from([1, 2, 9, 64, 100, 128, 257, 300]),
    observation_size=st.sampled_from([1, 3, 17, 63, 64, 70, 140]),
    action_size=st.sampled_from([1, 2, 6, 33]),
    seed=st.integers(0, 100),
)
def test_losses_and_gradients_agree_for_any_shape(
    hidden, critic, observation_size, action_size, **settings
):
    settings["critic.hidden"] = critic
    if settings["algo"] == "sac_plus":
        # A normalised unit with one input has no gradient to compare.
        hidden, observation_size = [max(n, 7) for n in hidden], max(observation_size, 3)
        settings["batch_size"] = max(settings["batch_size"], 9)
    settings |= {"networks": hidden, "reward_scale": 2.5}
    try:
        compare_one_update(observation_size, action_size, **settings)
    except AssertionError:
        # Rounding may put a unit on either side of a ReLU's kink, but not twice.
        compare_one_update(observation_size, action_size, draw=1, **settings)


@pytest.mark.parametrize("algo", ["sac_v1", "sac_v2"])
@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("bins", [None, 2, 51, 201])
def test_the_critics_parts_agree_in_every_combination(algo, layer_norm, bins):
    parts = {"critic.bins": bins, "critic.layer_norm": layer_norm, "normalise.rewards": True}
    compare_one_update(5, 2, algo=algo, **SMALL, **parts)


BATCH_NORM = {"networks.batch_norm": True, "critic.batch_norm": True}


@pytest.mark.parametrize("algo", ["sac_v1", "sac_v2"])
@pytest.mark.parametrize("activation", ["relu", "elu"])
@pytest.mark.parametrize("layer_norm", [False, True])
def test_batch_normalisation_agrees_in_every_combination(algo, activation, layer_norm):
    def unsettle(weights):
        rng = np.random.default_rng(0)
        for name in weights:
            if name.endswith((".gain", ".bias", ".mean", ".variance")):
                weights[name] += rng.uniform(-0.5, 0.5, weights[name].shape).astype("f4")

    parts = {"networks.activation": activation, "critic.layer_norm": layer_norm, "policy_tau": 0.1}
    compare_one_update(5, 2, unsettle, algo=algo, **SMALL, **BATCH_NORM, **parts)


def test_the_policy_steps_at_its_interval_and_its_average_follows(backend):
    settings = {"policy_interval": 3, "policy_tau": 0.25, "lr": 0.1, "algo": "sac_v2"}
    learner, rng = (
        learner_for(backend, 3, 1, **settings, **SMALL, **BATCH_NORM),
        np.random.default_rng(4),
    )
    for update in range(1, 8):
        before = learner.weights()
        learner.update(*random_inputs(rng, learner, 3))
        now = learner.weights()
        moved = {name.split(".")[0] for name in now if (now[name] != before[name]).any()}
        improved = {"policy", "slow_policy", "log_alpha"} if update in (1, 4, 7) else set()
        assert moved == {"q1", "q2", "slow_q1", "slow_q2"} | improved
        for name in ("policy.0.weight", "policy.1.variance") * bool(improved):
            expected = 0.75 * before[f"slow_{name}"] + 0.25 * now[name]
            np.testing.assert_allclose(now[f"slow_{name}"], expected, atol=1e-6)
        np.testing.assert_allclose(np.linalg.norm(now["q2.1.weight"], axis=1), 1, atol=1e-5)


def test_backups_beyond_the_atoms_and_confident_critics():
    def sharpen(weights):
        for name in ("q1", "q2", "slow_q1", "slow_q2"):
            weights[f"{name}.2.bias"][[0, 5, -1]] = 3, -200, 4

    compare_one_update(5, 2, sharpen, algo="sac_plus", alpha=200, **SMALL)


@pytest.mark.parametrize("where", ["q2.1.bias", "policy.2.bias"])
def test_a_nan_in_a_categorical_update_is_reported(backend, where):
    def spoil(weights):
        weights[where][0] = np.nan

    learner = learner_for(backend, 5, 2, spoil, algo="sac_plus", **SMALL)
    learner.update(*random_inputs(np.random.default_rng(0), learner, 5))
    assert np.isnan(learner.statistics().q_loss)


@pytest.mark.parametrize("algo", ["sac_v1", "sac_plus"])
@pytest.mark.parametrize("strip", [32, 64, 128])
def test_they_agree_at_the_strip_of_every_cpu(strip, algo, monkeypatch):
    monkeypatch.setattr(network, "strip_for", lambda _: strip)
    compare_one_update(5, 2, algo=algo, networks=[128, 150], batch_size=128)


def test_critics_have_their_own_widths(algo, backend):
    weights = learner_for(backend, 5, 2, algo=algo, **SMALL, **{"critic.hidden": [7]}).weights()
    widths = {name.split(".")[0]: len(w) for name, w in weights.items() if name.endswith("0.bias")}
    assert widths.pop("slow_policy", 24) == widths.pop("policy") == 24 and set(widths.values()) == {
        7
    }


@pytest.mark.parametrize("activation", ["tanh", "elu", "silu"])
@pytest.mark.parametrize("hidden", [[24], [130, 20, 70]])
def test_every_activation_agrees_also_where_it_saturates(algo, activation, hidden):
    def saturate(weights):
        for name in ("policy", "q1"):
            weights[f"{name}.0.bias"][:2] = 40, -40

    settings = {"networks.activation": activation, "networks.hidden": hidden, "batch_size": 33}
    compare_one_update(5, 2, saturate, algo=algo, **settings)


def test_saturated_tanh(algo):
    def saturate(weights):
        weights["policy.2.bias"][:2] = 25, -25

    compare_one_update(4, 2, saturate, algo=algo, **SMALL)


def test_clamped_log_std_gets_no_gradient(algo):
    def clamp(weights):
        weights["policy.2.bias"][3:5] = 9, -40

    bias = compare_one_update(4, 3, clamp, algo=algo, **SMALL)["policy.2.bias"]
    assert [bool(gradient) for gradient in bias[3:]] == [False, False, True]


def test_tied_critics_share_the_gradient(algo):
    def tie(weights):
        for name in [name for name in weights if "q2" in name]:
            weights[name] = weights[name.replace("q2", "q1")].copy()

    compare_one_update(4, 2, tie, algo=algo, alpha=0, **SMALL)


@pytest.mark.parametrize(
    "targets",
    [
        {"tau": 0.05},
        {"tau": 1, "target_interval": 7},
        BATCH_NORM | {"policy_interval": 3, "policy_tau": 0.1},
    ],
)
def test_they_stay_together(algo, targets):
    learners = [learner_for(b, 5, 2, algo=algo, **SMALL | targets) for b in ("fused", "torch")]
    rng = np.random.default_rng(1)
    for _ in range(200):
        inputs = random_inputs(rng, learners[0], 5)
        for learner in learners:
            learner.update(*inputs)
    assert_close(learners[0].weights(), learners[1].weights(), 2e-3)
    assert learners[0].take_totals() == pytest.approx(learners[1].take_totals(), rel=1e-3)
    assert not any(learners[0].take_totals() + learners[1].take_totals())


def test_state_moves_between_backends(algo, backend):
    source = learner_for(backend, 5, 2, algo=algo, **SMALL)
    other = learner_for({"fused": "torch", "torch": "fused"}[backend], 5, 2, algo=algo, **SMALL)
    rng = np.random.default_rng(2)
    for _ in range(20):
        source.update(*random_inputs(rng, source, 5))
    other.load_state(source.state())
    for part in ("weights", "first_moment", "second_moment"):
        assert same_weights(other.state()[part], source.state()[part])
    inputs = random_inputs(rng, source, 5)
    source.update(*inputs)
    other.update(*inputs)
    assert_close(other.weights(), source.weights(), 1e-5)


def test_two_threads_give_the_same_bits(algo):
    learners = [learner_for("fused", 5, 2, algo=algo, threads=n, networks=[96, 96]) for n in (1, 2)]
    rng = np.random.default_rng(3)
    for _ in range(100):
        inputs = random_inputs(rng, learners[0], 5)
        for learner in learners:
            learner.update(*inputs)
    assert same_weights(*(learner.weights() for learner in learners))


def test_the_target_network_moves_by_tau_every_target_interval(backend):
    learner = learner_for(backend, 3, 1, tau=0.25, target_interval=3, lr=0.1, **SMALL)
    rng, expected = np.random.default_rng(4), learner.weights()["slow_value.0.bias"]
    for update in range(1, 8):
        learner.update(*random_inputs(rng, learner, 3))
        weights = learner.weights()
        if update in (3, 6):
            expected = 0.75 * expected + 0.25 * weights["value.0.bias"]
        np.testing.assert_allclose(weights["slow_value.0.bias"], expected, atol=1e-6)
