import gc
import tracemalloc
import weakref
from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sac_cli.envs.adapter import Outcome
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.observations import Observations
from sac_cli.replay.one_step import one_step
from sac_cli.replay.sampler import Sampler
from sac_cli.storage.files import write_state
from sac_cli.storage.saves import Saves
from tests.helpers import spaces_of
from tests.replay.stories import LAYOUT, Story, buffer_for, contents, sample_of


@given(st.integers(1, 4), st.integers(8, 90), st.integers(1, 150), st.sampled_from([0.02, 0.2, 1]))
def test_it_holds_exactly_the_newest_transitions(copies, size, turns, ending):
    buffer, story = buffer_for(copies, size), Story(copies, turns, ending)
    story.tell(buffer, turns=turns)
    assert len(contents(buffer)) == min(size // copies, turns) * copies
    assert contents(buffer) == story.expected(buffer)


@pytest.mark.parametrize("turns", [3, 14])
def test_every_stored_transition_is_sampled_equally_often(turns):
    buffer, story = buffer_for(2, 10), Story(2, 0)
    story.tell(buffer, turns=turns)
    sample = sample_of(500)
    sampler = Sampler(buffer, sample, [one_step(buffer, sample, 0.5)], seed=0)
    counts = Counter(action for _ in range(40) for action in sampler.sample().action[:, 0])
    assert counts.keys() == {transition[2] for transition in story.expected(buffer)}
    assert list(counts.values()) == pytest.approx([20_000 / len(counts)] * len(counts), rel=0.1)


@given(
    st.integers(1, 3),
    st.integers(8, 30),
    st.lists(st.tuples(st.integers(0, 25), st.booleans()), min_size=1, max_size=6),
)
def test_a_restored_buffer_goes_on_as_the_original(tmp_path_factory, copies, size, stretches):
    folder, story = tmp_path_factory.mktemp("resume"), Story(copies, size)
    restored, saves = buffer_for(copies, size), Saves(folder)
    for turns, episode_lost in stretches:
        story.tell(restored, turns=turns)
        saves.write(restored.state(), restored)
        restored, saves = buffer_for(copies, size), Saves(folder)
        restored.load_state(saves.read(restored))
        if episode_lost:
            story.abandon(copies - 1, restored)
    story.tell(restored)
    assert contents(restored) == story.expected(restored)


def test_saves_write_only_what_is_new_and_drop_what_is_outdated(tmp_path):
    buffer, story, saves = buffer_for(10, 5000), Story(10, 0, ending=0.01), Saves(tmp_path)
    stamps = {}
    for _ in range(30):
        story.tell(buffer, turns=50)
        saves.write({}, buffer)
        now = {path: path.stat().st_mtime_ns for path in tmp_path.glob("replay-*")}
        assert len(now.items() - stamps.items()) == 1
        stamps = now
    assert len(stamps) == 11  # One is there for the save before.


def test_a_save_keeps_no_copy_of_the_buffer(tmp_path):
    """Not even until the next garbage collection, which may be millions of steps away."""
    rows = np.zeros(10, np.float32)
    reference = weakref.ref(rows)
    gc.disable()
    write_state(tmp_path / "segment", {"rows": rows})
    del rows
    kept = reference()
    gc.enable()
    assert kept is None


@pytest.mark.parametrize(
    ("space", "actions", "budget"),
    [(spaces.Box(-1, 1, (376,)), 17, 1600), (spaces.Box(0, 255, (1000,), np.uint8), 1, 1030)],
)
def test_the_memory_of_a_transition_also_after_wrapping_round(space, actions, budget):
    """Humanoid's million transitions take 1.6 GB, and bytes stay bytes."""
    described, size = spaces_of(space, actions), 10_000
    observation, action = np.zeros((1, *space.shape)), np.zeros((1, actions), np.float32)
    tracemalloc.start()
    buffer = ReplayBuffer(described, size, 1)
    for step in range(3 * size):
        buffer.add(observation, action, [Outcome(observation[0], 0, False, step % 500 == 0, None)])
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.95 * budget < used / size <= budget


def test_a_sampler_follows_the_final_observations_as_they_grow():
    buffer, story, sample = buffer_for(2, 200), Story(2, 0), sample_of(300)
    transforms = [one_step(buffer, sample, 0.5), Observations(buffer, sample, LAYOUT)]
    story.tell(buffer, turns=130)
    batch = Sampler(buffer, sample, transforms, seed=0).sample()
    known = {transition[2]: transition[5:] for transition in story.expected(buffer)}
    for action, following in zip(batch.action[:, 0], batch.next_observation, strict=True):
        assert known[action] in ((), tuple(following))


def test_terminations_cost_no_memory_and_their_observations_reach_no_batch():
    buffer, sample = buffer_for(1, 400), sample_of(5)
    transforms = [one_step(buffer, sample, 0.5), Observations(buffer, sample, LAYOUT)]
    for _ in range(100):
        ending = Outcome(np.array([3e38, 7]), 0, True, False, None)
        buffer.add(np.ones((1, 2)), np.zeros((1, 1)), [ending])
    assert [column.final.size for column in buffer.observations] == [1, 1]
    assert (Sampler(buffer, sample, transforms, seed=0).sample().next_observation == 1).all()
