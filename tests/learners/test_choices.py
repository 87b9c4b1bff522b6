"""Discrete and mixed actions: the two learners in lockstep, and exact soft policy iteration."""

from itertools import product

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from sac_cli.agent.weights import plain_layers_of
from sac_cli.learners.contract import Batch
from tests.helpers import learner_for, random_inputs, same_weights, spaces_of
from tests.learners.test_lockstep import BATCH_NORM, SMALL, assert_close
from tests.learners.test_oracle import ALPHA, GAMMA, MEAN, STD, log_density

ALGOS = ["sac_v1", "sac_v2", "sac_plus"]


def action_space(counts, continuous):
    return spaces.Tuple([spaces.MultiDiscrete(counts), *[spaces.Box(-1, 1, ())] * continuous])


def masked_inputs(rng, learner, space):
    spec = spaces_of(5, space).action
    batch, noise = random_inputs(rng, learner, 5 + spec.choices)
    for rows in (batch.next_observation, batch.observation):
        chosen = spec.choose(rows[:, 5:], True)
        rows[:, 5:] = np.maximum(rng.random(chosen.shape) < 0.7, chosen)
    batch.action[:, spec.continuous :] = chosen
    return batch, noise


@settings(max_examples=30)
@given(
    algo=st.sampled_from(ALGOS),
    counts=st.lists(st.sampled_from([1, 2, 3, 16, 17, 70]), min_size=1, max_size=3),
    continuous=st.sampled_from([0, 1, 3]),
    batch_norm=st.booleans(),
)
@example("sac_plus", [3, 2], 2, True)
def test_losses_gradients_and_actions_agree(algo, counts, continuous, batch_norm):
    space, chosen = action_space(counts, continuous), SMALL | dict.fromkeys(BATCH_NORM, batch_norm)

    def sharpen(weights):
        weights["policy.2.weight"] *= 3

    fused, torch = (
        learner_for(b, 5, space, sharpen, algo=algo, **chosen) for b in ("fused", "torch")
    )
    batch, noise = masked_inputs(np.random.default_rng(0), fused, space)
    actions = fused.act(batch.observation, noise[0])
    np.testing.assert_allclose(actions, torch.act(batch.observation, noise[0]), atol=1e-5)
    assert (actions[:, continuous:] <= batch.observation[:, 5:]).all()
    fused.update(batch, noise)
    torch.update(batch, noise)
    assert fused.statistics() == pytest.approx(torch.statistics(), rel=1e-4, abs=1e-4)
    assert_close(fused.gradients(), torch.gradients(), 5e-4)


def test_two_threads_give_the_same_bits(algo):
    space, rng = action_space([3, 2], 1), np.random.default_rng(0)
    learners = [learner_for("fused", 5, space, algo=algo, threads=n, **SMALL) for n in (1, 2)]
    for _ in range(30):
        inputs = masked_inputs(rng, learners[0], space)
        for learner in learners:
            learner.update(*inputs)
    assert same_weights(*(learner.weights() for learner in learners))


def test_the_backup_over_one_short_branch_is_exact(backend):
    space, losses = action_space([4], 0), []
    for seed in (0, 1):
        learner = learner_for(backend, 5, space, algo="sac_v2", **SMALL)
        batch, noise = masked_inputs(np.random.default_rng(0), learner, space)
        learner.update(batch, np.random.default_rng(seed).standard_normal(noise.shape, "f4"))
        losses.append(learner.gradients())
    assert_close(*losses, 1e-4)


class Problem:
    """Three states. Rewards and moves are drawn for every state and joint choice, so choices of one
    branch have different futures. The optimum comes from soft policy iteration over joint choices.

    With several branches the rewards are bent so that the optimal policy is a product, as ours is.
    A continuous entry adds α log π* to the reward, whose soft value is 0 at π* itself.
    """

    def __init__(self, counts, continuous, masked):
        rng, self.counts, self.continuous = np.random.default_rng(1), counts, continuous
        joint = np.array([*product(*map(range, counts))]) + np.cumsum([0, *counts[:-1]])
        self.one_hot = np.eye(sum(counts))[joint].sum(axis=1)
        self.mask = np.ones((3, sum(counts)))
        self.mask[[0, 1], [0, -1]] = not masked
        self.allowed = self.mask @ self.one_hot.T == len(counts)
        self.moves = rng.dirichlet([0.3] * 3, (3, len(joint)))
        self.rewards = rng.normal(0, 0.5, (3, sum(counts))) @ self.one_hot.T + [[1], [-1], [0]]
        if len(counts) > 1:
            values = ALPHA * logsumexp(self.rewards / ALPHA, axis=1, b=self.allowed)
            self.rewards -= GAMMA * self.moves @ values
        self.rewards[~self.allowed] = np.nan

    def optimum(self):
        """Each choice's probability in each state."""
        policy, rewards = self.allowed / self.allowed.sum(1)[:, None], np.nan_to_num(self.rewards)
        for _ in range(30):
            gain = (policy * (rewards - ALPHA * np.log(policy + 1e-300))).sum(axis=1)
            moves = np.einsum("sa,sat->st", policy, self.moves)
            q = rewards + GAMMA * self.moves @ np.linalg.solve(np.eye(3) - GAMMA * moves, gain)
            policy = softmax(np.where(self.allowed, q / ALPHA, -np.inf), axis=1)
        return policy @ self.one_hot

    def batch(self, rng, units):
        state = rng.integers(3, size=128)
        joint = (rng.random((128, len(self.one_hot))) * self.allowed[state]).argmax(axis=1)
        following = (rng.random((128, 1)) > self.moves[state, joint].cumsum(axis=1)[:, :2]).sum(1)
        amount = np.tanh(rng.normal(MEAN[state], 1.5 * STD[state]))
        reward = self.rewards[state, joint]
        reward += self.continuous * ALPHA * log_density(amount, MEAN[state], STD[state])
        rows = np.hstack([np.eye(3), self.mask])
        action = np.hstack([amount[:, None][:, : self.continuous], self.one_hot[joint]])
        columns = rows[state], action, units * reward, np.full(128, GAMMA), rows[following]
        return Batch(*(column.astype(np.float32) for column in columns))

    def learn(self, backend, algo, **settings):
        """The mean of the policy's probabilities, and of its outputs, once it has settled."""
        units, rng = 40 if algo == "sac_plus" else 1, np.random.default_rng(0)  # Within the bins.
        chosen = {"networks": [48, 48], "batch_size": 128, "lr": 3e-3, "tau": 0.05, "algo": algo}
        space = action_space(self.counts, self.continuous)
        learner = learner_for(backend, 3, space, **chosen | (settings or {"alpha": units * ALPHA}))
        heads, probabilities = [], []
        for update in range(1500):
            learner.update(self.batch(rng, units), rng.standard_normal(learner.noise_shape, "f4"))
            if update >= 900 and update % 5 == 0:
                x = np.eye(3)
                for index, (w, b) in enumerate(plain_layers_of(learner.weights(), "policy")):
                    x = (np.maximum(x, 0) if index else x) @ w.T + b
                logits = np.where(self.mask, x[:, 2 * self.continuous :], -np.inf)
                branches = np.split(logits, np.cumsum(self.counts[:-1], dtype=int), axis=1)
                probabilities.append(np.hstack([softmax(each, axis=1) for each in branches]))
                heads.append(x)
        return np.mean(probabilities, axis=0), np.mean(heads, axis=0)


@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.parametrize(
    ("counts", "continuous", "masked"),
    [([4], 0, False), ([4], 0, True), ([20], 0, True), ([3, 2, 2], 0, True), ([3], 1, False)],
    ids=["one", "masked", "long", "several", "mixed"],
)
def test_the_probabilities_are_the_soft_optimums(algo, counts, continuous, masked):
    problem = Problem(counts, continuous, masked)
    probabilities, head = problem.learn("fused", algo)
    np.testing.assert_allclose(probabilities, problem.optimum(), atol=0.03)
    if continuous:
        np.testing.assert_allclose([head[:, 0], np.exp(head[:, 1])], [MEAN, STD], atol=0.05)


def test_the_torch_learner_arrives_there_too():
    problem = Problem([4], 0, True)
    np.testing.assert_allclose(problem.learn("torch", "sac_v2")[0], problem.optimum(), atol=0.03)


@pytest.mark.parametrize("masked", [False, True])
def test_the_entropy_target_is_a_share_of_what_the_masks_leave(masked):
    problem = Problem([3], 0, masked)
    p, _ = problem.learn("fused", "sac_v2", lr=1e-2, **{"alpha.choice_entropy": 0.6})
    entropy = -(p * np.log(p + 1e-300)).sum(axis=1).mean()
    assert entropy == pytest.approx(0.6 * np.log(problem.mask.sum(axis=1)).mean(), abs=0.03)
