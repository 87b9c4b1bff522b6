import pickle
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from sac_cli import UsageError, load_policy, train
from tests.helpers import assert_same_run, quick_arguments, quick_train, sh, summary, toy
from tests.toys import Slider


def test_train_runs_what_the_command_runs(trained):
    sh("sac-train", *quick_arguments(), "out=command")
    assert_same_run(trained, "command")


def test_a_function_trains_resumes_and_takes_numpy_values():
    def make(gain):
        return Slider(gain)

    result = quick_train(make, seed=np.int64(3), total_steps=300, **{"env.kwargs": {"gain": 0.3}})
    assert Path(result["directory"]).parent == Path("outputs/make").absolute()
    with pytest.raises(UsageError, match="Pass that function again"):
        train(resume=result["directory"], total_steps=500)
    train(make, resume=Path(result["directory"]), total_steps=500)
    quick_train(toy("Slider"), seed=3, out="file")
    assert_same_run("file", result["directory"])


def test_an_instance_is_refused():
    with pytest.raises(UsageError, match="lambda"):
        train(gym.make("Pendulum-v1"))


def test_ctrl_c_saves_and_then_interrupts_the_script():
    class Interrupting(Slider):
        def step(self, action):
            if self.total == 120:
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    with pytest.raises(KeyboardInterrupt):
        quick_train(Interrupting, out="run")
    assert (summary("run")["status"], summary("run")["steps"]) == ("interrupted", 120)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_loading_a_policy_imports_no_environment_or_framework():
    quick_train(toy("Slider"), out="run")
    script = (
        "import sys, sac_cli\n"
        "assert sac_cli.load_policy('run')([0.5, 0]).shape == (1,)\n"
        "heavy = ('gymnasium', 'torch', 'numba', 'hydra', 'sac_cli_env')\n"
        "assert not [name for name in sys.modules if name.startswith(heavy)]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_policy_refuses_observations_that_do_not_fit(trained):
    policy = load_policy(trained)
    with pytest.raises(ValueError, match=r"has shape \(4,\), but its space has \(3,\)"):
        policy(np.zeros(4))
    with pytest.raises(ValueError, match=r"observation\[2\] is not finite"):
        policy([[0, 0, 0], [0, 0, np.nan]])


def test_a_loaded_policy_can_be_sent_to_another_process(trained):
    policy, seen = load_policy(trained), [0.6, 0.8, -1.0]
    assert pickle.loads(pickle.dumps(policy))(seen) == policy(seen)
