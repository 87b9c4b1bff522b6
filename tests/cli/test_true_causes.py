"""A message names the true cause, and a request never vanishes without one."""

import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from sac_cli import UsageError
from tests.helpers import quick_arguments, quick_train, sh, toy


class Panel(gym.Env):
    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.MultiDiscrete([16] * 200)

    def reset(self, **arguments):
        return np.zeros(2, "f4"), {}

    def step(self, action):
        return np.zeros(2, "f4"), 0.0, True, False, {}


def test_a_vector_environment_is_not_called_old():
    with pytest.raises(UsageError, match=r"is a vector environment.*env.num=N"):
        quick_train(lambda: gym.make_vec("CartPole-v1", 2))


def test_a_model_of_stable_baselines3_is_not_called_damaged():
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr("policy.pth", "")
    said = sh("sac-eval", "checkpoint=model.zip", status=2).stderr
    assert "Stable-Baselines3" in said and "Copy it again" not in said


def test_an_evaluation_says_that_info_lacks_a_name():
    player = f"env={toy('Slider')}", f"controller={toy('idle')}", "episodes=1"
    said = sh("sac-eval", *player, "env.log_info=[ones,twos]")
    assert "names twos" in said.stdout + said.stderr and "names ones" not in said.stderr
    assert "env.log_info" in sh("sac-eval", "--help").stdout


def test_a_variable_may_begin_like_a_key_of_sweeps():
    task = quick_arguments(env=toy("Priced"), total_steps=2)
    sh("sac-train", *task, "env.kwargs.price=${search_area}", "search_area=2")


@pytest.mark.posix
def test_choices_that_will_not_fit_are_refused(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "5000")
    said = sh("sac-train", f"env={__file__}:Panel", "backend=torch", "total_steps=12", status=2)
    assert "comparing the action's choices" in said.stderr
    sh("sac-train", f"env={__file__}:Panel", "total_steps=12", "eval.episodes=0")  # It is fused.


def test_mujoco_leaves_no_log_even_if_a_file_simulates_as_it_is_imported():
    pytest.importorskip("mujoco")
    Path("robot.py").write_text(
        "import mujoco\n"
        "from gymnasium.envs.classic_control import PendulumEnv as Robot\n"
        "xml = '<mujoco><worldbody><body><joint/><geom size=\"1\"/></body></worldbody></mujoco>'\n"
        "data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(xml))\n"
        "data.qvel[:] = 1e30\n"
        "mujoco.mj_step(model, data)\n"
    )
    task = quick_arguments(env="robot.py:Robot", total_steps=2, **{"eval.episodes": 0})
    assert "QVEL" in sh("sac-train", *task).stderr
    assert not Path("MUJOCO_LOG.TXT").exists()
