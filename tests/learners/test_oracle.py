"""Soft policy iteration as the oracle.

Three states in a ring, one action. The reward is built from a squashed Gaussian π* for each state:

    r(s, a) = α log π*(a|s) + V*(s) − γ Σ P(s'|s, a) V*(s')

so the soft-optimal Q is α log π* + V*, and exp(Q/α) is π* itself. The action also decides the next
state, so a learner must get the values right to get the policy right. The tests do not rely on
this derivation: they find the optimum by quadrature.
"""

from functools import cache

import numpy as np
import pytest
import torch
from scipy.special import softmax

from sac_cli.agent.weights import plain_layers_of
from sac_cli.learners.contract import Batch
from sac_cli.learners.torch import equations
from tests.helpers import learner_for

ALPHA, GAMMA = 0.5, 0.7
MEAN, STD = np.array([-0.5, 0.1, 0.6]), np.array([0.45, 0.6, 0.4])
VALUE = np.array([1.0, -0.5, 0.3])
STATES = np.arange(3)

# The midpoint rule over the action.
WIDTH = 2 / 4000
GRID = np.arange(-1 + WIDTH / 2, 1, WIDTH)


def log_density(action, mean, std):
    gaussian = -0.5 * ((np.arctanh(action) - mean) / std) ** 2 - np.log(std * np.sqrt(2 * np.pi))
    return gaussian - np.log(1 - action**2)


def expected_next(values, state, action):
    """The ring turns forward with probability (1 + a)/2, and else stays."""
    forward = (1 + action) / 2
    return forward * values[(state + 1) % 3] + (1 - forward) * values[state]


def reward(state, action):
    best = ALPHA * log_density(action, MEAN[state], STD[state]) + VALUE[state]
    return best - GAMMA * expected_next(VALUE, state, action)


def evaluate(log_policy):
    """A policy's exact soft V and Q: the Bellman equation is linear in V."""
    mass, state = np.exp(log_policy) * WIDTH, STATES[:, None]
    gain = (mass * (reward(state, GRID) - ALPHA * log_policy)).sum(axis=1)
    moves = np.stack([(mass * expected_next(to, state, GRID)).sum(axis=1) for to in np.eye(3)], 1)
    values = np.linalg.solve(np.eye(3) - GAMMA * moves, gain)
    return values, reward(state, GRID) + GAMMA * expected_next(values, state, GRID)


def improve(q):
    return q / ALPHA - np.log(np.exp(q / ALPHA).sum(axis=1, keepdims=True) * WIDTH)


@cache
def soft_policy_iteration():
    log_policy, history = np.full((3, len(GRID)), np.log(0.5)), []
    for _ in range(8):
        values, q = evaluate(log_policy)
        history.append((values, q))
        log_policy = improve(q)
    mass, u = np.exp(log_policy) * WIDTH, np.arctanh(GRID)
    mean = mass @ u
    return history, mean, np.sqrt(mass @ u**2 - mean**2)


def test_each_iteration_improves_on_the_last_and_they_converge():
    history, mean, std = soft_policy_iteration()
    values = np.array([values for values, _ in history])
    q = np.array([q for _, q in history])
    assert (np.diff(values, axis=0) >= -1e-12).all() and (np.diff(q, axis=0) >= -1e-12).all()
    assert (values[1] > values[0] + 0.1).all() and (values[2] > values[1] + 1e-4).all()
    np.testing.assert_allclose(values[-1], values[-2], atol=1e-10)
    np.testing.assert_allclose([values[-1], mean, std], [VALUE, MEAN, STD], atol=1e-3)


def output(weights, network, inputs):
    for index, (weight, bias) in enumerate(plain_layers_of(weights, network)):
        inputs = (np.maximum(inputs, 0) if index else inputs) @ weight.T + bias
    return inputs


def q_of(weights, network, inputs, categorical):
    outputs = output(weights, network, inputs)
    tail = 500 * 10 ** (0.75 * np.arange(1, 9))
    atoms = [*-tail[::-1], *np.linspace(-500, 500, 56)]
    return softmax(outputs, axis=1) @ atoms if categorical else outputs[:, 0]


def learn(backend, units=1, **settings):
    """Train off-policy on fresh transitions. Yields the learner now and then, once it settled."""
    defaults = {"networks.hidden": [64, 64], "batch_size": 256, "lr": 3e-3, "tau": 0.05}
    learner = learner_for(backend, 3, 1, **defaults | settings)
    rng, one_hot = np.random.default_rng(0), np.eye(3, dtype=np.float32)
    for update in range(1600):
        state = rng.integers(3, size=256)
        action = np.tanh(rng.normal(MEAN[state], 1.5 * STD[state]))
        following = (state + (rng.random(256) < (1 + action) / 2)) % 3
        columns = action[:, None], units * reward(state, action), np.full(256, GAMMA)
        batch = Batch(one_hot[state], *(c.astype(np.float32) for c in columns), one_hot[following])
        learner.update(batch, rng.standard_normal(learner.noise_shape, np.float32))
        if update >= 1000 and update % 5 == 0:
            yield learner


def errors(backend, algo):
    """The largest error in Q and V, in the policy's mean, and in its spread (relative)."""
    history, mean, std = soft_policy_iteration()
    values, q = history[-1]
    where = np.searchsorted(GRID, np.tanh(mean[:, None] + std[:, None] * [-1, 0, 1])).ravel()
    state = STATES.repeat(3)
    pairs = np.column_stack([np.eye(3)[state], GRID[where]])
    misses = []
    plus = algo == "sac_plus"
    units = 100 if plus else 1  # Its learner is given rewards that make returns some hundreds.
    for learner in learn(backend, units, algo=algo, alpha=units * ALPHA):
        weights = learner.weights()
        head = output(weights, "policy", np.eye(3))
        value = [
            q_of(weights, name, pairs, plus) / units - q[state, where] for name in ("q1", "q2")
        ]
        if algo == "sac_v1":
            value.append(output(weights, "value", np.eye(3))[:, 0] - values)
        misses.append((np.concatenate(value), head[:, 0] - mean, np.exp(head[:, 1]) / std - 1))
    return tuple(np.abs(np.mean(kind, axis=0)).max() for kind in zip(*misses, strict=True))


def arrives(found):
    return all(error < limit for error, limit in zip(found, (0.08, 0.04, 0.06), strict=True))


@pytest.mark.parametrize("algo", ["sac_v1", "sac_v2", "sac_plus"])
def test_every_algorithm_arrives_at_the_soft_optimum(backend, algo):
    found = errors(backend, algo)
    assert arrives(found), found


def test_the_oracle_notices_a_backup_without_entropy(algo, monkeypatch):
    def faulty(q, log_prob, alpha, original=equations.soft_value):
        # Takes the term out of the value, and leaves the policy's gradient as it is.
        return original(q, log_prob, alpha) + alpha * log_prob.detach()

    monkeypatch.setattr(equations, "soft_value", faulty)
    found = errors("torch", algo)
    assert not arrives(found)


def test_the_oracle_notices_a_missing_tanh_correction(algo, monkeypatch):
    monkeypatch.setattr(equations, "log_tanh_slope", torch.zeros_like)
    found = errors("torch", algo)
    assert not arrives(found)


@pytest.mark.parametrize(("algo", "target"), [("sac_v1", -0.6), ("sac_v2", 0.0)])
def test_learned_alpha_brings_the_entropy_to_its_target(backend, algo, target):
    entropies = []
    settings = {"alpha.target_entropy": target, "alpha.value": 0.3, "lr": 1e-2}
    for learner in learn(backend, algo=algo, **settings):
        mean, log_std = output(learner.weights(), "policy", np.eye(3)).T[..., None]
        log_policy = log_density(GRID, mean, np.exp(log_std))
        entropies.append(-(np.exp(log_policy) * log_policy).sum(axis=1).mean() * WIDTH)
    assert np.mean(entropies) == pytest.approx(target, abs=0.05)
