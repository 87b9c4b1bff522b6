"""Holding an action for several steps changes nothing else."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from imageio_ffmpeg import count_frames_and_secs

from sac_cli import UsageError
from sac_cli.envs.repeat import STEP_INFOS, RepeatAction
from tests.helpers import kind, quick_train, sh, toy


class InPlace(gym.Env):
    """Triples its action where it lies, and fills one array for `info` again and again."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))

    def __init__(self):
        self.clock = np.zeros(1)

    def step(self, action):
        action *= 3
        self.clock += 1
        return np.zeros(1), action[0], False, False, {"clock": self.clock}


class MaskingFromOutside(gym.Wrapper):
    def action_masks(self):
        return [True, False]


def test_each_repeat_gets_the_action_as_it_was_chosen_and_keeps_its_own_info():
    _, reward, _, _, info = RepeatAction(InPlace(), 4).step(np.float32([0.25]))
    assert reward == 4 * 0.75
    assert [each["clock"][0] for each in info[STEP_INFOS]] == [1, 2, 3, 4]


@pytest.mark.parametrize("by", ["info", "observation", "method"])
@pytest.mark.parametrize(
    "repeat",
    [{"env.action_repeat": 4}, {"env.wrappers": [{"_target_": "RepeatAction", "num_repeats": 4}]}],
    ids=["setting", "wrapper"],
)
def test_a_choice_is_not_repeated_once_it_is_masked(by, repeat):
    """The doors raise if a locked one is chosen."""
    result = quick_train(kind("Doors"), total_steps=150, **{"env.kwargs.by": by}, **repeat)
    assert result["status"] == "finished"


def test_a_mask_that_the_repeat_cannot_see_is_refused():
    masking = {"env.wrappers": [f"{__file__}:MaskingFromOutside"], "env.action_repeat": 2}
    with pytest.raises(UsageError, match=r"RepeatAction.*last in env.wrappers"):
        quick_train("CartPole-v1", **masking)


@pytest.mark.parametrize("repeat", [1, 4])
def test_a_video_lasts_as_long_as_its_episode(repeat):
    limits = f"env.action_repeat={repeat}", "env.max_episode_steps=30", "episodes=1"
    sh("sac-eval", "env=Pendulum-v1", f"controller={toy('idle')}", *limits, "video=film.mp4")
    frames, seconds = count_frames_and_secs("film.mp4")
    assert (frames, seconds) == (31, pytest.approx(1, abs=0.1))
