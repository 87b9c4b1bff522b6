import gc
import weakref

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sac_cli.hydra_app.layers import compose
from sac_cli.storage.files import write_state
from sac_cli.storage.saves import Saves
from sac_cli.training.draws import Draws
from sac_cli.training.exploration import Exploration
from sac_cli.training.replay import Replay, bytes_per_row


def replay_for(copies, size, **settings):
    return Replay(
        compose({"env.num": copies, "buffer_size": size, "batch_size": 8} | settings), 2, 1
    )


class Story:
    """Random episodes with unique observations, and a plain list of their transitions."""

    def __init__(self, copies, seed, ending=0.25):
        self.rng, self.ending, self.transitions = np.random.default_rng(seed), ending, []
        self.observations = self.rng.random((copies, 2), np.float32)

    def tell(self, *buffers):
        now, rng = self.observations, self.rng
        reached, after_reset = rng.random((2, *now.shape), np.float32)
        actions, rewards = rng.random((len(now), 1), np.float32), rng.random(len(now), np.float32)
        terminated, truncated = rng.random((2, len(now))) < self.ending
        for buffer in buffers:
            buffer.add(now, actions, rewards, terminated, reached)
        for i, stop in enumerate(terminated):
            outcome = () if stop else (np.float32(0.99), *reached[i])
            self.transitions.append((*now[i], *actions[i], rewards[i], *outcome))
        self.observations = np.where((terminated | truncated)[:, None], after_reset, reached)


def contents(buffer):
    return {
        (*observation, *action, reward, *((discount, *following) if discount else ()))
        for _ in range(60)
        for observation, action, reward, discount, following in zip(*buffer.sample(), strict=True)
    }


@given(st.integers(1, 4), st.integers(8, 30), st.integers(1, 80), st.integers(0, 99))
def test_samples_are_exactly_the_newest_transitions(copies, size, turns, seed):
    buffer, story = replay_for(copies, size), Story(copies, seed)
    for _ in range(turns):
        story.tell(buffer)
    assert contents(buffer) == set(story.transitions[-(size - size % copies) :])


@given(st.integers(1, 3), st.integers(8, 30), st.lists(st.integers(0, 25), min_size=1, max_size=6))
def test_a_restored_buffer_goes_on_as_the_original(tmp_path_factory, copies, size, stretches):
    folder, story = tmp_path_factory.mktemp("resume"), Story(copies, size)
    original, restored, saves = replay_for(copies, size), replay_for(copies, size), Saves(folder)
    for turns in stretches:
        for _ in range(turns):
            story.tell(original, restored)
        saves.write(restored.state(), restored)
        restored, saves = replay_for(copies, size), Saves(folder)
        restored.load_state(saves.read(restored))
    story.tell(original, restored)
    assert contents(restored) == contents(original)


def test_saves_write_only_what_is_new_and_drop_what_is_outdated(tmp_path):
    buffer, story, saves = replay_for(10, 5000), Story(10, 0, ending=0.01), Saves(tmp_path)
    stamps = {}
    for _ in range(30):
        for _ in range(50):
            story.tell(buffer)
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


def test_time_outs_do_not_pile_up_once_the_buffer_is_full():
    buffer, story = replay_for(1, 50), Story(1, 0)
    for _ in range(5000):
        story.tell(buffer)
    assert len(buffer._finals) < 70


def test_a_million_humanoid_transitions_fit_in_1_6_gb():
    assert 1_000_000 * bytes_per_row(376, 17) <= 1.6e9


@given(st.integers(0, 12))
def test_draws_carry_on_from_any_point(taken):
    original, restored = (Draws(seed, "use", "normal", (1000,)) for seed in (0, 1))
    for _ in range(taken):
        original.next()
    restored.load_state(original.state())
    assert all((original.next() == restored.next()).all() for _ in range(9))


def test_correlated_noise_keeps_its_distribution():
    exploration = Exploration(0, (2, 20_000), correlation=0.9)
    for _ in range(20):
        before = exploration.noise
        exploration.advance(new_episodes=[1])
    correlations = [np.corrcoef(before[i], exploration.noise[i])[0, 1] for i in (0, 1)]
    np.testing.assert_allclose(correlations, [0.9, 0], atol=0.02)
    np.testing.assert_allclose(exploration.noise.std(axis=1), 1, atol=0.02)
    quartiles = np.quantile(exploration.uniform(), [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(quartiles, [-1, -0.5, 0, 0.5, 1], atol=0.02)
