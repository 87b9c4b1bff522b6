"""Scoring and recording a controller, and learning from what was recorded."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

from sac_cli import train
from sac_cli.errors import EnvError, UsageError
from sac_cli.reports.ranking import rank
from sac_cli.reports.results import find_results
from sac_cli.runs.scoring import OwnController, TrainedPolicy, score
from sac_cli.training.trainer import Trainer
from tests.helpers import assert_same_run, goal_task, quick_train, sh, summary, weights_of

DATA = "pid/data/main_data.hdf5"


def play(source, name="control", episodes=2, env="Pendulum-v1", **options):
    Path("pid.py").write_text(source)
    return score(OwnController(f"pid.py:{name}", {"env": env}), episodes, 0, **options)


def by_hand(seed):
    """The return of a torque that rises by 0.01 a step."""
    env = gym.make("Pendulum-v1")
    env.reset(seed=seed)
    return sum(env.step(np.float32([0.01 * (step + 1)]))[1] for step in range(200))


RISING = {
    "a neighbour": "import kept\ndef control(_):\n    kept.u += 0.01\n    return kept.u",
    "a global": "u = 0\ndef control(_):\n    global u\n    u += 0.01\n    return u",
    "a class": "class control:\n    u = 0\n    def __call__(self, _):\n"
    "        self.u += 0.01\n        return [self.u]",
    "an object with reset": "import numpy\nclass C:\n    def reset(self): self.u = numpy.zeros(1)\n"
    "    def __call__(self, _):\n        self.u += 0.01\n        return self.u\ncontrol = C()",
}


@pytest.mark.parametrize("source", RISING.values(), ids=RISING)
def test_a_controller_starts_each_episode_afresh_from_the_policys_start_states(source):
    Path("kept.py").write_text("u = 0")
    assert play(source).returns == pytest.approx([by_hand(0), by_hand(1)], rel=1e-4)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("None", "returned None"),
        ("[1, 2]", "must be 1 number"),
        ("1 / 0", "controller raised Zero"),
    ],
)
def test_a_controllers_mistake_is_named_and_leaves_no_dataset(body, message):
    with pytest.raises(EnvError, match=message):
        play(f"def control(_): return {body}", record=Path("pid"))
    assert [path.name for path in Path().iterdir()] == ["pid.py"]


def test_the_command_scores_films_and_records_what_minari_reads(monkeypatch):
    Path("pid.py").write_text("def control(seen): return -9 * seen[2]")
    arguments = "env=Pendulum-v1", "controller=pid.py:control", "episodes=2", "record=sets/pid-v0"
    shown = sh("sac-eval", *arguments, "env.max_episode_steps=20", "video=pid.gif", "json=true")
    assert "clipped" in shown.stderr and Path("pid.gif").stat().st_size
    monkeypatch.setenv("MINARI_DATASETS_PATH", "sets")
    episodes = list(minari.load_dataset("pid-v0"))
    assert [e.rewards.sum() for e in episodes] == pytest.approx(json.loads(shown.stdout)["returns"])
    seen, torque = episodes[1].observations, episodes[1].actions[:, 0]
    assert torque == pytest.approx(np.clip(-9 * seen[:-1, 2], -2, 2), abs=1e-5)
    assert episodes[1].truncations.tolist() == [False] * 19 + [True]
    assert "exists already" in sh("sac-eval", *arguments, status=2).stderr


@pytest.fixture
def recorded():
    play("def control(_): return 1.0", record=Path("pid"))


@pytest.fixture
def batches(monkeypatch):
    seen, learn = [], Trainer.learn

    def noting(trainer, updates):
        learn(trainer, updates)
        seen.extend([[rows.copy() for rows in trainer.learner.batch]] * updates)

    monkeypatch.setattr(Trainer, "learn", noting)
    return seen


def test_demonstrations_fill_half_of_each_batch_for_good_and_replace_warm_up(recorded, batches):
    result = quick_train(demos="pid", buffer_size=50, warmup_steps=410, total_steps=300)
    assert result["updates"] == 290
    assert {int((action == 0.5).sum()) for _, action, *_ in batches} == {8}
    with h5py.File(DATA) as file:
        steps = {
            (*seen, np.float32(reward), *reached)
            for e in file.values()
            for seen, reward, reached in zip(
                e["observations"][:-1], e["rewards"], e["observations"][1:], strict=True
            )
        }
    drawn = {(*b[0][i], b[2][i], *b[4][i]) for b in batches for i in range(8, 16)}
    assert drawn <= steps and len(drawn) > 390


def test_demonstrations_count_toward_normalisation(recorded):
    quick_train(demos="pid", algo="sac_plus", total_steps=1, out="run")
    with h5py.File(DATA) as file:
        seen = np.vstack([episode["observations"][:-1] for episode in file.values()])
    assert 1 / weights_of("run")["observation.scale"] == pytest.approx(seen.std(axis=0), rel=0.03)


@pytest.mark.filterwarnings("ignore")
def test_anyones_dataset_is_found_by_its_id_and_nothing_it_names_is_imported(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("sets").absolute()))
    Path("trap.py").write_text("open('sprung', 'w')")
    monkeypatch.syspath_prepend(".")
    episode = EpisodeBuffer(
        observations=np.ones((4, 3), "f4"),
        actions=np.ones((3, 1), "f4"),
        rewards=[1, 2, 3],
        terminations=[False, False, True],
        truncations=[False] * 3,
    )
    minari.create_dataset_from_buffers("lab/swing-v0", [episode], env="Pendulum-v1")
    file = Path("sets/lab/swing-v0/data/metadata.json")
    file.write_text(file.read_text().replace("gymnasium.envs.classic_control.pendulum", "trap"))
    assert quick_train(demos="lab/swing-v0", total_steps=100)["updates"] == 3
    file.write_text(file.read_text().replace('"action_space"', '"forgotten"'))
    with pytest.raises(UsageError, match="does not state its spaces"):
        quick_train(demos="lab/swing-v0")
    assert not Path("sprung").exists()


def edit(change):
    with h5py.File(DATA, "a") as file:
        change(file)


def rewrite(old, new):
    file = Path("pid/data/metadata.json")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


FAULTS = {
    "reward at step 7 holds nan": lambda: edit(
        lambda f: f["episode_1/rewards"].__setitem__(7, np.nan)
    ),
    "observation at step 3 holds inf": lambda: edit(
        lambda f: f["episode_0/observations"].__setitem__(3, np.inf)
    ),
    "200 rewards come with 150 actions": lambda: edit(
        lambda f: f["episode_0/actions"].resize(150, 0)
    ),
    "cut off or damaged, at episode 1": lambda: edit(lambda f: f.pop("episode_1")),
    "cut off or damaged, at episode 0": lambda: Path(DATA).write_bytes(
        Path(DATA).read_bytes()[:9000]
    ),
    "it is empty": lambda: rewrite('"total_episodes": 2', '"total_episodes": 0'),
    "actions range from": lambda: rewrite("[2.0]", "[3.0]"),
    "neither a folder": lambda: shutil.rmtree("pid"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_an_unsound_dataset_is_refused_with_the_cause(recorded, cause):
    FAULTS[cause]()
    with pytest.raises(UsageError, match=cause):
        quick_train(demos="pid", out="run")
    assert not Path("run").exists()


def test_a_dataset_of_another_task_is_refused(recorded):
    with pytest.raises(UsageError, match="observes observation of 3 values, not observation of 2"):
        quick_train("MountainCarContinuous-v0", demos="pid")


def test_a_resume_is_exact_follows_a_moved_dataset_and_notices_a_changed_one(recorded):
    settings = {"demos": "pid", "algo": "sac_plus", "n_step": 2}
    quick_train(out="whole", total_steps=400, **settings)
    quick_train(out="parts", total_steps=200, **settings)
    shutil.copytree("pid", "moved")
    edit(lambda file: file["episode_1/rewards"].__setitem__(7, 0))
    with pytest.raises(UsageError, match="demonstrations have changed"):
        train(resume="parts", total_steps=400)
    train(resume="parts", total_steps=400, demos="moved")
    assert_same_run("whole", "parts")


def test_a_report_keeps_apart_what_was_recorded_in_the_same_place(recorded):
    quick_train(demos="pid", total_steps=5, out="runs/first")
    edit(lambda file: file["episode_1/rewards"].__setitem__(7, 0))
    quick_train(demos="pid", total_steps=5, out="runs/second", seed=1)
    (board,) = rank(find_results([Path("runs")])).leaderboards
    assert len({group.label for group in board.groups}) == 2


def test_a_policys_episodes_can_be_recorded_and_learned_from(trained):
    result = score(TrainedPolicy(trained, {}, True, False), 1, 0, record=Path("own"))
    quick_train(demos="own", total_steps=10, out="run")
    assert f"mean return of {result.returns[0]:.4g}" in Path("run/train.log").read_text()


def test_demonstrations_are_relabelled_with_their_own_infos(batches):
    task = goal_task("Fuel")
    player = OwnController(goal_task("head_for_the_goal"), {"env": task})
    score(player, 3, 0, record=Path("dock"))
    quick_train(task, demos="dock", total_steps=60, out="run")
    assert summary("run")["updates"] == 50
    _, action, reward, _, reached = (np.concatenate([b[k][8:] for b in batches]) for k in range(5))
    near = np.linalg.norm(reached[:, :2] - reached[:, 2:4], axis=1) < 0.05
    assert reward == pytest.approx(np.where(near, 3 * action[:, 0], -1), abs=1e-5)
    assert len(np.unique(reached[:, 2])) > 6
