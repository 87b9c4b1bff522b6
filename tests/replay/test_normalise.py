from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.wrappers import TransformObservation, TransformReward
from hypothesis import example, given
from hypothesis import strategies as st

from sac_cli import load_policy, train
from sac_cli.agent.numpy_steps import in_turn
from sac_cli.agent.spec import TAIL_REACH, AgentSpec
from sac_cli.agent.steps import Standardise
from sac_cli.agent.weights import initial_weights
from sac_cli.envs.adapter import Outcome
from sac_cli.exporters.export import export
from sac_cli.hydra_app.layers import compose
from sac_cli.learners.backends import make_learner
from sac_cli.learners.contract import Optimisation
from sac_cli.replay.statistics import LargestReturn, ObservationMoments
from sac_cli.storage.checkpoint import read_checkpoint
from tests.helpers import (
    assert_same_run,
    quick_train,
    rows,
    same_weights,
    spaces_of,
    toy,
    weights_of,
)
from tests.toys import Slider


def fresh(size=1):
    return initial_weights(AgentSpec.of(compose({"algo": "sac_plus"}), spaces_of(size, 1)), 0)


def feed(largest, rewards, terminated=False):
    """A turn: one reward for each copy. The last copy may terminate."""
    ends = [False] * (len(rewards) - 1) + [terminated]
    largest.add(
        None, [Outcome(None, r, end, False, None) for r, end in zip(rewards, ends, strict=True)]
    )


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
    moments = ObservationMoments(fresh(2))
    for turn, observations in enumerate(data):
        if turn == turns:
            moments = ObservationMoments(moments.weights())
        moments.add(observations, [])
    every = data.reshape(-1, 2)
    expected = (every - every.mean(axis=0)) / every.std(axis=0)
    standardise = in_turn([Standardise(moments.mean, moments.scale)], len(moments.mean))
    np.testing.assert_allclose(standardise(every), expected, atol=1e-3)


def test_what_never_varied_is_ignored_and_an_outlier_is_limited():
    moments = ObservationMoments(fresh(4))
    for sign, rounded in ((1, 1), (-1, 1 + 2**-23)):
        moments.add(np.array([[0, 5, rounded, sign]], float), [])
    assert in_turn([Standardise(moments.mean, moments.scale)], 4)(
        np.array([1, 6, 2, -500])
    ).tolist() == [0, 0, 0, -10]


@pytest.mark.parametrize(("terminated", "size"), [(False, 10), (True, 8)])
def test_rewards_are_measured_against_the_largest_return(terminated, size):
    largest = LargestReturn(
        fresh() | {"reward.largest_return": np.float32([2])}, 0.5, 2, TAIL_REACH
    )
    for rewards in ([1, -8], [1, -4], [1, 1]):  # The second copy: −8, and then half of −4 or not.
        feed(largest, rewards, terminated)
    assert largest.scaled(np.float32([2, -1e6])).tolist() == [2 * 400 / size, -1e6 * 400 / size]


@given(st.lists(st.integers(-200, 200), min_size=1, max_size=30), st.sampled_from([0, 0.9, 1]))
@example([-10] * 10 + [200], 0.99)
def test_no_return_from_any_step_exceeds_the_largest(rewards, gamma):
    largest, future = LargestReturn(fresh(), gamma, copies=1, reach=1), 0
    for reward in rewards:
        feed(largest, [reward])
    for reward in reversed(rewards):
        future = reward + gamma * future
        assert abs(future) <= largest.value * (1 + 1e-6)


@pytest.mark.parametrize(("rare", "size"), [(-20, 20), (-1e4, 30), (1e4, 1e4), (-1e9, 1e3)])
def test_a_huge_reward_keeps_its_size_and_a_loss_leaves_the_others_theirs(rare, size):
    largest = LargestReturn(fresh(), gamma=0, copies=1, reach=TAIL_REACH)
    for reward in [1] * 100 + [rare] + [1] * 100:
        feed(largest, [reward])
    assert largest.value == pytest.approx(size, rel=0.15)
    usual, huge = largest.scaled(np.float32([1, rare]))
    assert huge / usual == pytest.approx(rare) and abs(huge) <= 400.1 * TAIL_REACH


@pytest.mark.parametrize(("reach", "episodes"), [(1, 1), (TAIL_REACH, 20)])
def test_a_terminal_cost_of_every_episode_becomes_the_unit(reach, episodes):
    largest = LargestReturn(fresh(), gamma=0, copies=1, reach=reach)
    for _ in range(episodes):
        for _ in range(50):
            feed(largest, [-1e-4])
        feed(largest, [-100], terminated=True)
    assert largest.value == 100


def test_only_critics_with_a_tail_are_given_losses_beyond_the_unit():
    def reach(**settings):
        return AgentSpec.of(
            compose({"algo": "sac_plus"} | settings), spaces_of(1, 1)
        ).critic_head.reach

    assert reach() == TAIL_REACH
    assert reach(critic={"bins": None}) == reach(critic={"tail": False}) == 1


def test_the_tail_stays_out_of_q_while_no_loss_falls_into_it():
    quick_train(algo="sac_plus", out="run", total_steps=1500, lr=1e-2, tau=0.5)
    saved = read_checkpoint(Path("run/checkpoints/last.safetensors"))
    atoms, biases = saved.spec.critic_head.atoms(), saved.weights["q1.2.bias"].astype(float)
    assert atoms.max() == 500  # So Q cannot run away upward.
    assert abs(np.exp(biases[:6]) @ atoms[:6]) < 0.01


def test_a_rare_disaster_that_outweighs_a_steady_gain_is_avoided():
    class Gamble(gym.Env):
        """Each step pays its action. Whenever those above 0 sum to 50, it loses 10,000."""

        observation_space = action_space = gym.spaces.Box(-1, 1, (1,))
        risk = 0

        def reset(self, **arguments):
            return np.zeros(1), {}

        def step(self, action):
            is_lost, self.risk = divmod(self.risk + max(action[0], 0), 50)
            return np.zeros(1), action[0] - 1e4 * is_lost, True, False, {}

    quick_train(Gamble, algo="sac_plus", out="run", batch_size=128, total_steps=3000)
    assert load_policy("run/checkpoints/last.safetensors")([0])[0] < 0.2


def test_without_rewards_the_policy_learns_the_most_entropy_and_q_its_worth():
    """With α = 20 and γ = ½ that is worth 20 × 0.6836 from the next step on."""
    settings = {"alpha": 20, "gamma": 0.5, "lr": 3e-3, "tau": 0.1, "total_steps": 2500}
    quick_train(in_units(0), algo="sac_plus", out="run", batch_size=64, n_step=1, **settings)
    last = rows("run/metrics.csv")[-1]
    assert float(last["entropy"]) == pytest.approx(0.6836, abs=0.02)
    assert float(last["q"]) == pytest.approx(20 * 0.6836, abs=1)


def test_short_episodes_keep_q_within_the_bins():
    """A reward of 1 is worth 10 at γ = 0.9, although an episode ends after five of them."""
    env = {"env.kwargs": {"terminated": False, "truncated": True}}
    settings = {"gamma": 0.9, "alpha": 0, "lr": 3e-3, "tau": 0.1, "total_steps": 2500}
    settings["normalise.reward_offset"] = False  # It would take the whole reward.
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
    train(in_units(factor), algo="sac_plus", networks="small", total_steps=10_000, out="run")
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
    train(with_mass(1.001), init=first, out="second", total_steps=5, warmup_steps=5)
    assert weights_of("second")["observation.scale"][2] > 0
    before, after = load_policy(first)([0.5, 0.5, 1]), load_policy(second)([0.5, 0.5, 1.001])
    assert after == pytest.approx(before, abs=0.01)


CENTRED = {"algo": "sac_plus", "normalise.reward_offset": True, "n_step": 3}


def shifted(constant, ends):
    """Pendulum, with rewards that are whole numbers so that adding to them rounds nothing."""

    class Shifted(gym.Wrapper):
        def step(self, action):
            observation, reward, _, timed_out, info = super().step(action)
            terminated = {"never": False, "on time": timed_out, "early": action[0] > 1.7}[ends]
            return observation, round(reward) + constant, terminated, timed_out, info

    return lambda: Shifted(gym.make("Pendulum-v1", max_episode_steps=40))


@pytest.mark.parametrize("ends", ["never", "on time", "early"])
def test_a_constant_in_the_rewards_matters_only_if_episodes_can_end_early(ends):
    for constant in (0, 1000):
        quick_train(shifted(constant, ends), out=str(constant), total_steps=150, **CENTRED)
    plain, raised = (weights_of(out) for out in ("0", "1000"))
    assert raised["reward.offset"] - plain["reward.offset"] == (0 if ends == "early" else 1000)
    alike = np.allclose(plain["policy.0.weight"], raised["policy.0.weight"], atol=1e-4)
    assert alike == (ends != "early")


@pytest.mark.parametrize("stop", [50, 251])
def test_the_further_parts_resume_exactly_and_export_what_they_evaluate(stop, backend):
    parts = {"networks.batch_norm": True, "critic.batch_norm": True, "policy_tau": 0.05}
    settings = CENTRED | parts | {"policy_interval": 3, "backend": backend}
    quick_train(out="whole", total_steps=300, **settings)
    quick_train(out="parts", total_steps=stop, **settings)
    train(resume="parts", total_steps=300)
    assert_same_run("whole", "parts")
    saved = read_checkpoint(Path("whole/checkpoints/last.safetensors"))
    learner = make_learner(backend, saved.spec, Optimisation.of(saved.config), saved.weights)
    seen = np.random.default_rng(0).standard_normal((9, 3), np.float32)
    acted = learner.act(seen, np.zeros((9, 1), np.float32))
    raw = seen / saved.weights["observation.scale"] + saved.weights["observation.mean"]
    np.testing.assert_allclose(saved.policy().act(raw), acted, atol=1e-4)


@pytest.mark.parametrize("n_step", [1, 3, 7])
def test_rounding_is_not_magnified_while_every_reward_equals_the_offset(n_step):
    def costly():
        return TransformReward(gym.make("Pendulum-v1"), lambda _: -0.7)

    quick_train(costly, algo="sac_plus", out="run", n_step=n_step, total_steps=900)
    assert abs(float(rows("run/metrics.csv")[-1]["q"])) < 100
