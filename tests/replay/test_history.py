import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sac_cli.agent.history import History
from sac_cli.agent.layout import Layout
from sac_cli.learners.contract import Batch
from sac_cli.replay.history import history
from sac_cli.replay.n_step import n_step
from sac_cli.replay.observations import Observations
from sac_cli.replay.one_step import one_step
from sac_cli.replay.sampler import Sample, Sampler
from tests.helpers import spaces_of
from tests.replay.stories import GAMMA, MIXED, Story, buffer_for


@given(
    st.integers(1, 3), st.integers(2, 5), st.integers(1, 3), st.integers(1, 40), st.integers(0, 99)
)
def test_a_batch_holds_the_rows_that_the_policy_acted_on(copies, length, n, turns, seed):
    layout, story, buffer = (
        Layout(spaces_of(MIXED, 1), length),
        Story(copies, seed),
        buffer_for(copies, 18),
    )
    story.tell(buffer, turns=turns)
    rows, following = [], []
    for steps in story.steps:
        live, episode = History(layout, 1), []
        rows.append([]), following.append([])
        for observation, action, outcome in steps:
            episode.append((observation, action))
            seen = [o for o, _ in (episode[:1] * length + episode)[-length:]]
            done = ([[0]] * length + [a for _, a in episode])[-length:-1]
            rows[-1].append(np.concatenate([*seen, *done]))
            assert (live.rows(observation[None]) == rows[-1][-1]).all()
            live.add(observation[None], action[None])
            following[-1].append(live.rows(outcome.observation[None])[0])
            if outcome.terminated or outcome.truncated:
                live.forget([0])
                episode = []

    sample = Sample.into(Batch.zeros(60, layout.size, 1))
    transforms = one_step(buffer, sample, GAMMA), n_step(buffer, sample, GAMMA, n)
    transforms += Observations(buffer, sample, layout), history(buffer, sample, layout)
    batch = Sampler(buffer, sample, transforms, seed, history=length).sample()
    for i, ends in enumerate(zip(sample.first, sample.last, strict=True)):
        first, last = (buffer.oldest + (row - buffer.oldest) % buffer.size for row in ends)
        assert (batch.observation[i] == rows[first % copies][first // copies]).all()
        if batch.discount[i]:
            assert (batch.next_observation[i] == following[last % copies][last // copies]).all()
