import os
from pathlib import Path

import pytest

from sac_cli import RunError, train
from sac_cli.training.trainer import Trainer
from tests.goals import Dock
from tests.helpers import (
    assert_same_run,
    quick_train,
    same_weights,
    summary,
    toy,
    wait_for,
    weights_of,
)
from tests.toys import Slider


class Patient(Slider):
    """From its 20th step on, each waits until the learner has been seen at work during it."""

    def step(self, action):
        if self.total >= 20:
            Path(f"stepping-{self.total}").touch()
            wait_for(Path(f"learning-{self.total}").exists, seconds=20)
        return super().step(action)


def test_the_learner_works_while_the_simulator_steps(monkeypatch):
    def learn(trainer, updates, learn=Trainer.learn):
        if 20 <= trainer.step < 24:
            wait_for(Path(f"stepping-{trainer.step}").exists, seconds=20)
            Path(f"learning-{trainer.step}").touch()
        learn(trainer, updates)

    monkeypatch.setattr(Trainer, "learn", learn)
    settings = {"warmup_steps": 10, "total_steps": 24, "eval.episodes": 0}
    assert quick_train(lambda: Patient(), update_timing="overlap", **settings)["updates"] == 14


class Locking(Slider):
    def __init__(self):
        Path("instance").touch(exist_ok=False)
        super().__init__()

    def close(self):
        Path("instance").unlink()


@pytest.mark.parametrize("env", [toy("Slider"), f"{__file__}:Locking"])
def test_one_copy_gives_the_same_run_in_a_subprocess_and_across_a_resume(env):
    quick_train(env, out="here", update_timing="overlap", **{"env.subprocesses": False})
    quick_train(env, out="apart", update_timing="overlap", total_steps=200)
    train(env, resume="apart", total_steps=500)
    assert_same_run("here", "apart")
    assert summary("here")["updates"] == 400


@pytest.mark.parametrize("end", [{"total_steps": 200}, {"stop.at_return": -1e9}])
def test_the_last_checkpoint_is_the_one_that_was_last_evaluated(end):
    settings = {"env.num": 4, "env.subprocesses": False} | end
    quick_train(out="run", **settings)
    assert same_weights(weights_of("run", "last"), weights_of("run", "best"))


class Mortal(Dock):
    taken = 0

    def step(self, action):
        self.taken += 1
        if self.taken == 80 and not Path("mended").exists():
            os._exit(3)
        return super().step(action)


def test_a_simulator_that_dies_while_goals_are_relabelled_leaves_the_run_exact():
    env, settings = f"{__file__}:Mortal", {"env.num": 2, "total_steps": 200}
    with pytest.raises(RunError, match="died"):
        quick_train(env, out="run", **settings)
    Path("mended").touch()
    train(env, resume="run")
    quick_train(env, out="whole", **settings)
    assert_same_run("whole", "run")
