from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import initial_weights
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import Task
from sac_cli.envs.vector import InProcessEnvs
from sac_cli.hydra_app.layers import compose
from sac_cli.replay.n_step import n_step
from sac_cli.training.assembly import make_trainer
from tests.helpers import learner_for, quick_train, toy, weights_of
from tests.learners.test_oracle import output
from tests.replay.stories import GAMMA, Story, buffer_for, contents


@given(
    st.integers(2, 9),
    st.integers(1, 4),
    st.integers(4, 40),
    st.integers(1, 70),
    st.sampled_from([0, 0.1]),
)
def test_sums_stop_at_endings_and_at_the_newest_row_in_every_copy(n, copies, size, turns, ending):
    buffer, story = buffer_for(copies, size), Story(copies, turns, ending)
    story.tell(buffer, turns=turns)
    story.abandon(0, buffer)
    story.tell(buffer, turns=2)
    found = contents(buffer, lambda sample: [n_step(buffer, sample, GAMMA, n)])
    assert found == story.expected(buffer, n)


def test_the_rows_of_a_batch_take_several_lengths_in_turn():
    buffer, story = buffer_for(1, 40), Story(1, 30, 0.1)
    story.tell(buffer, turns=30)
    found = contents(buffer, lambda sample: [n_step(buffer, sample, GAMMA, 1, 4)])
    assert found[::2] == story.expected(buffer, 1)[::2]
    assert found[1::2] == story.expected(buffer, 4)[1::2]


@pytest.mark.parametrize(("n", "value"), [(1, 1), (3, 1.75), (9, 1.9375)])
def test_q_learns_the_sum_of_so_many_rewards(backend, n, value):
    """Five rewards of 1 at γ = ½. The target networks stay at their start, which is near 0."""
    env = {"env.kwargs": {"terminated": True, "truncated": False}}
    settings = {"gamma": 0.5, "alpha": 0, "lr": 1e-2, "tau": 1e-9, "total_steps": 700}
    quick_train(toy("Counting"), out="run", backend=backend, n_step=n, **env, **settings)
    weights = weights_of("run")
    rest = 0 if n > 4 else 0.5**n * output(weights, "slow_value", np.array([n / 4, 0]))
    assert output(weights, "q1", np.zeros(3)) == pytest.approx(value + rest, abs=0.05)


@pytest.mark.parametrize("normalised", [False, True])
def test_the_assembled_sampler_looks_n_steps_ahead_in_one_unit(normalised):
    """Counting: five rewards of 1, and the observation is the step over 4."""
    settings = {"n_step": 3, "gamma": 0.5, "batch_size": 200, "normalise.rewards": normalised}
    settings["algo"] = "sac_v1"
    task = {"env": toy("Counting"), "env.kwargs": {"terminated": True, "truncated": False}}
    config = compose(settings | task)
    with closing(InProcessEnvs([env := Adapter(Task.of(config))])) as envs:
        spec = AgentSpec.of(config, env.spaces)
        learner = learner_for("fused", 2, 1, **settings)
        trainer = make_trainer(config, spec, initial_weights(spec, 0), envs, learner)
        for _ in range(50):
            trainer.collect()
            trainer.learn(trainer.owed)
    batch = trainer.samplers[0].sample()
    step = (4 * batch.observation[:, 0]).astype(int)
    unit = 400 / 1.9375 if normalised else 1
    assert batch.reward == pytest.approx(unit * np.array([1.75, 1.75, 1.75, 1.5, 1])[step])
    assert (batch.discount == np.where(step < 2, 0.125, 0)).all()
    assert (4 * batch.next_observation[step < 2, 0] == step[step < 2] + 3).all()
