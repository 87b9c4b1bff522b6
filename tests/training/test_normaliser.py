from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.wrappers import TransformObservation, TransformReward
from hypothesis import example, given
from hypothesis import strategies as st

from sac_cli import load_policy, train
from sac_cli.agent.normalisation import initial_statistics
from sac_cli.exporters.onnx import export
from sac_cli.hydra_app.layers import compose
from sac_cli.learners.contract import Batch
from sac_cli.training.normaliser import Normaliser
from tests.helpers import quick_train, rows, same_weights, toy, weights_of
from tests.toys import Slider


def normaliser_for(size, weights=None, **settings):
    config = compose({"algo": "sac_plus"} | settings)
    return Normaliser(config, weights or initial_statistics(config, size))


def in_units(factor):
    def make():
        space = gym.spaces.Box(-np.inf, np.inf, (3,))
        env = TransformObservation(gym.make("Pendulum-v1"), lambda x: factor * x, space)
        return TransformReward(env, lambda reward: factor * reward)

    return make


@given(st.integers(1, 4), st.integers(2, 30), st.integers(-20, 20), st.integers(0, 99))
def test_observations_get_mean_0_and_deviation_1_even_through_a_checkpoint(
    copies, turns, exponent, seed
):
    data = np.random.default_rng(seed).normal(3, 1, (2 * turns, copies, 2)) * 10.0**exponent
    data, normaliser = (
        data.astype(np.float32).astype(float),
        normaliser_for(2, **{"env.num": copies}),
    )
    for turn, observations in enumerate(data):
        if turn == turns:
            normaliser = normaliser_for(2, normaliser.weights(), **{"env.num": copies})
        normaliser.stored(observations)
        normaliser.add(observations, [0] * copies, [False] * copies)
    every = data.reshape(-1, 2)
    expected = (every - every.mean(axis=0, dtype=float)) / every.astype(float).std(axis=0)
    np.testing.assert_allclose(
        normaliser.observations(normaliser.stored(every)), expected, atol=1e-3
    )


def test_what_never_varied_is_ignored_and_an_outlier_is_limited():
    normaliser = normaliser_for(4)
    for sign, rounded in ((1, 1), (-1, 1 + 2**-23)):
        normaliser.add(np.float32([[0, 5, rounded, sign]]), [0], [False])
    assert normaliser.observations(np.float32([[1, 6, 2, -500]])).tolist() == [[0, 0, 0, -10]]


@pytest.mark.parametrize(("terminated", "largest"), [(False, 10), (True, 8)])
def test_rewards_are_measured_against_the_largest_return(terminated, largest):
    normaliser = normaliser_for(1, gamma=0.5, **{"env.num": 2})
    for _ in range(2):  # A first size.
        normaliser.add(np.zeros((2, 1)), [2, 2], [True, True])
    for rewards in ([1, -8], [1, -4], [1, 1]):  # The second copy: −8, and then half of −4 or not.
        normaliser.add(np.zeros((2, 1), np.float32), rewards, [False, terminated])
    batch = Batch.zeros(1, 1, 1)._replace(reward=np.float32([2]))
    assert normaliser.batch(batch).reward.tolist() == [2 * 400 / largest]
    assert batch.reward.tolist() == [2]


@given(st.lists(st.integers(-200, 200), min_size=1, max_size=30), st.sampled_from([0, 0.9, 1]))
@example([-10] * 10 + [200], 0.99)
def test_no_return_from_any_step_exceeds_the_largest(rewards, gamma):
    normaliser, future = normaliser_for(1, gamma=gamma), 0
    for _ in range(3):  # So that none of them is a freak.
        normaliser.add(np.zeros((1, 1)), [max(map(abs, rewards)) / 4], [True])
    for reward in rewards:
        normaliser.add(np.zeros((1, 1), np.float32), [reward], [False])
    for reward in reversed(rewards):
        future = reward + gamma * future
        assert abs(future) <= normaliser.weights()["reward.largest_return"] * (1 + 1e-6)


@pytest.mark.parametrize(("rare", "times", "largest"), [(-900, 2, 1), (-900, 3, 900), (90, 1, 90)])
def test_a_far_reward_counts_once_it_recurs_and_a_rare_gain_at_once(rare, times, largest):
    normaliser = normaliser_for(1, gamma=0)
    for reward in ([1] * 10 + [rare]) * times:
        normaliser.add(np.zeros((1, 1)), [reward], [False])
    assert normaliser.weights()["reward.largest_return"] == largest


def test_a_task_without_rewards_trains():
    assert quick_train(in_units(0), algo="sac_plus")["final_return"] == 0


def test_short_episodes_keep_q_within_the_bins():
    """A reward of 1 is worth 10 at γ = 0.9, although an episode ends after five of them."""
    env = {"env.kwargs": {"terminated": False, "truncated": True}}
    settings = {"gamma": 0.9, "alpha": 0, "lr": 3e-3, "tau": 0.1, "total_steps": 2500}
    quick_train(toy("Constant"), algo="sac_plus", out="run", **env, **settings)
    weights = weights_of("run")
    assert weights["reward.largest_return"] == pytest.approx(10, rel=0.01)
    assert float(rows("run/metrics.csv")[-1]["q"]) == pytest.approx(400, abs=10)


def test_units_that_are_a_power_of_two_change_no_bit_of_the_networks(backend):
    for out, factor in (("small", 2**-10), ("large", 2**10)):
        quick_train(in_units(factor), algo="sac_plus", backend=backend, out=out, total_steps=200)
    small, large = (
        {k: v for k, v in weights_of(out).items() if not k.startswith(("observation", "reward"))}
        for out in ("small", "large")
    )
    assert same_weights(small, large)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_pendulum_is_solved_in_any_units_by_the_checkpoint_and_its_export(factor):
    train(in_units(factor), algo="sac_plus", total_steps=10_000, out="run")
    policy, env = load_policy("run/checkpoints/last.safetensors"), in_units(factor)()
    seen, total = [], 0
    for seed in range(50):
        observation, _ = env.reset(seed=seed)
        for _ in range(200):
            seen.append(observation)
            observation, reward, *_ = env.step(policy(observation))
            total += reward
    assert total / 50 / factor > -170

    export(policy, Path("policy.onnx"))
    batch = np.float32([*seen[::20], 100 * seen[0]])
    (actions,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observation": batch})
    np.testing.assert_allclose(actions, policy(batch), atol=1e-3)


def test_init_takes_the_recipe_and_carries_the_statistics_on():
    quick_train(algo="sac_plus", out="first", **{"critic.bins": 11})
    train(init="first/checkpoints/last.safetensors", out="second", total_steps=1)
    first, second = weights_of("first"), weights_of("second")
    assert (first["observation.count"], second["observation.count"]) == (500, 501)
    for name in ("observation.mean", "observation.scale", "reward.largest_return"):
        np.testing.assert_allclose(second[name], first[name], rtol=0.02, atol=0.02)
    assert compose({"init": "first"}).tau == compose({"algo": "sac_plus"}).tau


def test_init_keeps_its_actions_when_an_entry_that_was_constant_changes():
    def with_mass(mass):
        space = gym.spaces.Box(-np.inf, np.inf, (3,))
        return lambda: TransformObservation(Slider(), lambda x: np.float32([*x, mass]), space)

    quick_train(with_mass(1), algo="sac_plus", out="first")
    first, second = (f"{run}/checkpoints/last.safetensors" for run in ("first", "second"))
    train(with_mass(1.001), init=first, out="second", total_steps=5)
    assert weights_of("second")["observation.scale"][2] > 0
    before, after = load_policy(first)([0.5, 0.5, 1]), load_policy(second)([0.5, 0.5, 1.001])
    assert after == pytest.approx(before, abs=0.01)
