"""What `record=` writes for other programs, and what `demos=` says of a doubtful dataset."""

import tracemalloc
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from sac_cli import UsageError
from sac_cli.runs.scoring import OwnController, score
from tests.helpers import quick_arguments, quick_train, sh, toy


class Blank(gym.Env):
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, kind="bytes"):
        self.observation_space = {
            "bytes": spaces.Box(0, 255, (2000,), np.uint8),
            "map": spaces.Box(0, 255, (32, 32, 3), np.uint8),
            "slash": spaces.Dict({"tank/level": self.action_space}),
            "one_of": spaces.OneOf([spaces.Discrete(2), self.action_space]),
        }[kind]

    def reset(self, **arguments):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, {}


BLANK = f"{__file__}:Blank"


def record(env="Pendulum-v1", folder="shown", **settings):
    score(OwnController(toy("idle"), {"env": env} | settings), 1, 0, record=Path(folder))
    return minari.MinariDataset(Path(folder, "data").absolute())


def write_with_minari(env, steps=5, episodes=1, action=0.0):
    Path("shown").mkdir()
    data = Path("shown/data").absolute()
    storage = MinariStorage.new(data, env.observation_space, env.action_space)
    episode = EpisodeBuffer(
        observations=np.array([env.observation_space.sample()] * (steps + 1)),
        actions=np.full((steps, 1), action, np.float32),
        rewards=[0.0] * steps,
        terminations=[False] * (steps - 1) + [True],
        truncations=[False] * steps,
    )
    storage.update_episodes([episode] * episodes)


def log_of_a_run(env="Pendulum-v1", **settings):
    quick_train(env, demos="shown", out="run", total_steps=2, **settings)
    return Path("run/train.log").read_text("utf-8")


def test_nested_infos_are_recorded():
    infos = record(toy("Ported"), **{"env.max_episode_steps": 3})[0].infos
    assert infos["costs"]["time"][1:].tolist() == [1, 2, 3]


@pytest.mark.parametrize(("kind", "words"), [("slash", "'tank/level'"), ("one_of", "OneOf")])
def test_what_minari_cannot_store_is_refused(kind, words):
    with pytest.raises(UsageError, match=words):
        record(BLANK, **{"env.kwargs.kind": kind})
    assert not Path("shown").exists()


def test_minari_lists_a_recording_under_its_namespace_and_makes_its_environment(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("store").absolute()))
    record(folder="store/plant/idle-v0", **{"env.kwargs.g": 3, "env.max_episode_steps": 7})
    assert list(minari.list_local_datasets()) == ["plant/idle-v0"]
    env = minari.load_dataset("plant/idle-v0").recover_environment()
    assert (env.unwrapped.g, env.spec.max_episode_steps) == (3, 7)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"env.kwargs.g": 2}, "env.kwargs.g"),
        ({"env.wrappers": [{"_target_": toy("Bonus"), "amount": 1}]}, "Bonus"),
        ({}, None),
    ],
)
def test_a_difference_in_the_task_is_named(change, words):
    record(**change)
    said = log_of_a_run().partition("had other settings")[2]
    assert words in said if words else not said


def test_another_action_repeat_is_refused():
    record(**{"env.action_repeat": 4})
    with pytest.raises(UsageError, match=r"Give env.action_repeat=4"):
        log_of_a_run()


def test_demonstrations_without_env_are_told_that_pendulum_is_the_default():
    record(toy("Slider"))
    assert "which is the default" in sh("sac-train", "demos=shown", status=2).stderr


@pytest.mark.parametrize(
    ("kind", "action", "words"),
    [("map", 0, "as JPEG"), ("bytes", 5, "In 5 of the demonstrations' steps the action is past")],
)
def test_damage_on_the_way_is_named(kind, action, words):
    write_with_minari(Blank(kind), action=action)
    assert words in log_of_a_run(BLANK, **{"env.kwargs.kind": kind})


def test_reading_takes_little_more_memory_than_the_dataset_has_bytes():
    write_with_minari(Blank(), steps=200, episodes=50)
    quick_train(BLANK, total_steps=2)  # So that imports are not counted.
    tracemalloc.start()
    log_of_a_run(BLANK)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 2000 * 200 * 50


@pytest.mark.posix
def test_demonstrations_count_toward_the_memory(monkeypatch):
    write_with_minari(Blank(), steps=1000, episodes=30)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "450")
    arguments = *quick_arguments(env=BLANK, total_steps=2), "demos=shown"
    assert "demonstrations" in sh("sac-train", *arguments, status=2).stderr


@pytest.mark.parametrize(
    "mistake", ["demos=shown", f"networks.encoder={toy('Absent')}", "her=true"]
)
def test_a_sweep_checks_them_before_any_job(mistake):
    record(toy("Slider"))
    sh("sac-train", "-m", *quick_arguments(), "seed=0,1", mistake, "out=sweep", status=2)
    assert not list(Path().glob("sweep/*/summary.json"))
