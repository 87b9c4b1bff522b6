"""A resume says exact, not exact or can't tell, and claims only what it knows."""

import random
from pathlib import Path

import numpy as np
import pytest

from sac_cli import events, train
from sac_cli.collection import resumable
from tests.helpers import assert_same_run, habit, quick_arguments, quick_train, sh, summary, toy
from tests.toys import Slider


class LateChange(Slider):
    """Its episodes repeat from their seeds, but the twelfth and later ones pay double."""

    episodes = 0

    def reset(self, **arguments):
        self.episodes += 1
        return super().reset(**arguments)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * (1 + (self.episodes >= 12)), *rest


class SecretFraction(Slider):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.float32(random.SystemRandom().uniform(0.1, 0.9)), *rest


def resumed(env, **changes):
    quick_train(env, out="run", total_steps=110)
    return train(env, resume="run", total_steps=130, **changes)


@pytest.mark.parametrize(
    ("env", "changes", "exact", "words"),
    [
        ("Pendulum-v1", {}, True, "The resume is exact"),
        (habit("Curriculum"), {}, True, "The resume is exact"),
        (LateChange, {}, None, "Can't tell whether the resume is exact. LateChange may carry"),
        (SecretFraction, {}, False, "not exact. 1 of 1 episodes in progress could not be replayed"),
        ("Pendulum-v1", {"backend": "torch"}, False, "not exact. The backend was fused"),
    ],
)
def test_the_verdict_and_its_reason(env, changes, exact, words):
    result = resumed(env, **changes)
    assert result["exact"] is exact and (result["exact_reason"] is None) == bool(exact)
    assert words in Path("run/train.log").read_text()


def test_a_later_resume_keeps_the_doubt():
    resumed("Pendulum-v1", backend="torch")
    assert train(resume="run", total_steps=140)["exact"] is False


def test_an_episode_too_long_to_replay_is_blamed_on_its_length(monkeypatch):
    monkeypatch.setattr(resumable, "LONGEST_RECORDING", 50)
    reason = resumed("Pendulum-v1")["exact_reason"]
    assert "env.max_episode_steps" in reason and "state_dict" not in reason


def test_a_callback_that_changed_the_environment_leaves_doubt():
    def weaken_gravity(event):
        if isinstance(event, events.Started):
            event.run.set_attr("g", 5.0)

    quick_train(out="run", total_steps=200, callbacks=[weaken_gravity])
    assert train(resume="run", total_steps=210)["exact"] is not True


def test_a_variable_of_the_first_command_is_missed():
    variable = "+hydra.job.env_set.PLANT=north"
    sh("sac-train", *quick_arguments(total_steps=20), variable, "out=run")
    sh("sac-train", "resume=run", "total_steps=30", variable)
    assert summary("run")["exact"] is True
    assert "env_set.PLANT" in sh("sac-train", "resume=run", "total_steps=40").stdout
    assert summary("run")["exact"] is None


def test_a_callback_draws_from_the_callers_generators_and_leaves_the_run_alone():
    drawn = []

    def draw(event):
        if isinstance(event, events.Evaluated | events.Measured):
            drawn.append((np.random.random(), random.random()))

    quick_train(toy("Slider"), out="plain")
    np.random.seed(5)
    random.seed(5)
    quick_train(toy("Slider"), out="drawing", callbacks=[draw])
    numpys, pythons = np.random.RandomState(5), random.Random(5)
    assert len(drawn) > 5 and drawn == [(numpys.random(), pythons.random()) for _ in drawn]
    assert_same_run("plain", "drawing")
