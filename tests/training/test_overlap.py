import time
from pathlib import Path

import pytest

from sac_cli import train
from sac_cli.training.trainer import Trainer
from tests.helpers import assert_same_run, quick_train, summary, toy, wait_for
from tests.toys import Slider


class Patient(Slider):
    """From its 20th step on, each waits until the learner has been seen at work during it."""

    def step(self, action):
        if self.total >= 20:
            Path("learning").unlink(missing_ok=True)
            wait_for(Path("learning").exists, seconds=20)
            Path("seen").touch()
        return super().step(action)


def test_the_learner_works_while_the_simulator_steps(monkeypatch):
    def learn(trainer, updates, learn=Trainer.learn):
        while 20 <= trainer.step < 24 and not Path("seen").exists():
            Path("learning").touch()
            time.sleep(0.001)
        Path("seen").unlink(missing_ok=True)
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
    quick_train(env, out="apart", update_timing="overlap", total_steps=290)
    train(env, resume="apart", total_steps=500)
    assert_same_run("here", "apart")
    assert summary("here")["updates"] == 400
