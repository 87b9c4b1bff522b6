"""One machine, which must not be kept waiting and must always be let go."""

import json
import signal
from pathlib import Path

import gymnasium as gym
import pytest

from sac_cli import train
from sac_cli.errors import UsageError
from sac_cli.training.trainer import Trainer
from tests.helpers import (
    assert_same_run,
    quick_arguments,
    quick_train,
    rows,
    same_weights,
    sh,
    start,
    summary,
    wait_for,
    weights_of,
)

MACHINE = '''
import json, os, time
from pathlib import Path
import gymnasium as gym

class Machine(gym.Wrapper):
    """Holds a lock while it is open, and notes whether any file changes within an episode."""

    def __init__(self, fault=None, pause=0):
        Path("lock").touch(exist_ok=False)
        super().__init__(gym.make("Pendulum-v1", max_episode_steps=70))
        self.fault, self.pause, self.steps, self.disturbed = fault, pause, 0, 0

    def files(self):
        return {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}

    def reset(self, **arguments):
        Path("moving").unlink(missing_ok=True)
        self.at_the_start = self.files()
        return super().reset(**arguments)

    def step(self, action):
        self.steps += 1
        time.sleep(self.pause)
        if self.steps == 150:
            Path("busy").touch()
            exec(self.fault or "")
        result = super().step(action)
        self.disturbed += result[3] and self.files() != self.at_the_start
        Path("moving").touch()
        if result[3]:
            os.remove("moving")
        return result

    def close(self):
        os.remove("lock")
        plotted = Path("run/curves.png").exists()
        Path("closed").write_text(json.dumps([self.disturbed, plotted]))
'''
ENV = "machine.py:Machine"
BETWEEN = {"update_timing": "episode"}


@pytest.fixture(autouse=True)
def machine():
    Path("machine.py").write_text(MACHINE)


@pytest.mark.draws
def test_within_an_episode_nothing_is_learned_or_written(monkeypatch):
    at, learn = set(), Trainer.learn

    def noting(trainer, updates):
        assert not Path("moving").exists()
        at.add(trainer.step)
        learn(trainer, updates)

    monkeypatch.setattr(Trainer, "learn", noting)
    often = {"log.every": 10, "save.every": 10, "eval.every": 100, "updates_per_step": 1.5}
    result = quick_train(ENV, out="run", total_steps=300, **BETWEEN, **often)
    assert result["updates"] == 300 and at == {140, 210, 280, 300}
    assert json.loads(Path("closed").read_text()) == [0, False]
    assert [row["step"] for row in rows("run/eval.csv")] == ["140", "210", "300"]


def test_the_last_checkpoint_has_all_the_updates_and_is_what_was_evaluated():
    quick_train(ENV, out="run", total_steps=130, **BETWEEN, **{"eval.every": 130})
    assert same_weights(weights_of("run"), weights_of("run", "best"))
    quick_train(ENV, out="untrained", total_steps=100, **BETWEEN)
    assert not same_weights(weights_of("run"), weights_of("untrained"))


@pytest.mark.parametrize("stop", [200, 210])
def test_a_resume_is_exact_within_an_episode_and_between_two(stop):
    settings = BETWEEN | {"eval.every": 70, "log.every": 70}
    quick_train(ENV, out="whole", total_steps=350, **settings)
    quick_train(ENV, out="parts", total_steps=stop, **settings)
    train(resume="parts", total_steps=350, trust=True)
    assert rows("whole/metrics.csv") == rows("parts/metrics.csv")
    assert same_weights(weights_of("whole"), weights_of("parts"))


def test_the_only_instance_is_evaluated_between_episodes_and_changes_nothing():
    quick_train(ENV, out="run")
    quick_train(lambda: gym.make("Pendulum-v1", max_episode_steps=70), out="two instances")
    assert_same_run("run", "two instances")
    assert "share the training instance" in Path("run/train.log").read_text()


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        pytest.param(signal.SIGINT, "interrupted", marks=pytest.mark.posix),
        pytest.param(getattr(signal, "SIGHUP", 0), "interrupted", marks=pytest.mark.posix),
        ("1/0", "failed"),
        ("raise SystemExit", "failed"),
        ("raise KeyboardInterrupt", "interrupted"),
    ],
)
def test_however_a_run_ends_the_environment_is_closed(ending, status):
    kwargs = {"env.kwargs.fault": ending} if isinstance(ending, str) else {}
    settings = BETWEEN | kwargs | {"env.kwargs.pause": 0.002, "total_steps": 10**6}
    process = start("sac-train", f"env={ENV}", "out=run", *quick_arguments(**settings))
    wait_for(Path("busy").exists)
    if not kwargs:
        process.send_signal(ending)
    process.communicate(timeout=60)
    assert not Path("lock").exists() and summary("run")["status"] == status


@pytest.mark.parametrize("mistake", [{"her": True}, {"alpha.target_entropy": 5}, {"env.num": 2}])
def test_a_refused_run_lets_the_machine_go(mistake):
    with pytest.raises(UsageError):
        quick_train(ENV, **BETWEEN, **mistake)
    assert not Path("lock").exists()


def test_a_sweep_uses_the_machine_for_one_job_at_a_time():
    arguments = quick_arguments(**BETWEEN, total_steps=10)
    assert "1 at once" in sh("sac-train", "-m", f"env={ENV}", "seed=0,1", *arguments).stdout


@pytest.mark.posix
def test_a_stopped_recording_keeps_its_whole_episodes_and_lets_the_machine_go():
    Path("pid.py").write_text("def control(_): return 0")
    arguments = "controller=pid.py:control", "record=pid", "env.kwargs.pause=0.005"
    process = start("sac-eval", f"env={ENV}", *arguments)
    wait_for(Path("busy").exists)
    process.send_signal(signal.SIGTERM)
    _, said = process.communicate(timeout=60)
    kept = json.loads(Path("pid/data/metadata.json").read_text())["total_episodes"]
    assert kept >= 2 and f"The {kept} finished" in said
    assert process.returncode == 143 and not Path("lock").exists()
