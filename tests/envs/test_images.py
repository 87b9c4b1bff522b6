"""Only what is a picture beyond doubt is scaled down, unless the user says so."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from sac_cli import UsageError, load_policy
from tests.helpers import kind, quick_train, spaces_of


class Steady(gym.Env):
    """Shows the same ramp from `least` to `most` at each step."""

    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, low=0, high=1, least=0, most=1):
        self.observation_space = spaces.Box(low, high, (32, 32))
        self.ramp = np.linspace(least, most, 1024, dtype="f4").reshape(32, 32)

    def reset(self, **arguments):
        return self.ramp, {}

    def step(self, action):
        return self.ramp, 0.0, True, False, {}


@pytest.mark.parametrize(
    ("high", "shape", "dtype", "is_image"),
    [
        (255, (84, 84, 3), "u1", True),
        (255, (3, 7, 7), "u1", True),
        (255, (84, 84), "u1", True),
        (255, (4, 84, 84), "u1", True),
        (1, (64, 16), "f4", False),  # A lidar's scans.
        (1, (64, 64, 3), "f4", False),
        (1, (8, 8, 119), "u1", False),  # A board's planes.
        (255, (8, 8, 119), "u1", False),
        (255, (3, 1, 360), "u1", False),
        (255, (64, 16), "u1", False),
        (255, (40, 40, 12), "u1", False),
    ],
)
def test_what_is_taken_for_an_image_and_that_all_else_keeps_each_number(
    high, shape, dtype, is_image
):
    space = spaces.Box(0, high, shape, dtype, seed=0)
    spec, value = spaces_of(space, 1).observation, space.sample()
    assert spec.has_images == is_image
    assert is_image or spec.flatten(value).tolist() == value.ravel().tolist()
    assert spaces_of(space, 1, images=True).observation.has_images
    assert not spaces_of(space, 1, images=False).observation.has_images


def test_keys_name_the_images_of_a_dict():
    space = spaces.Dict(depth=spaces.Box(0, 5, (40, 40)), map=spaces.Box(0, 255, (9, 9, 3), "u1"))
    parts = spaces_of(space, 1, images=("depth",)).observation.parts
    assert [part.path for part in parts if part.image] == [("depth",)]


def test_a_range_below_zero_is_seen_whole():
    spec = spaces_of(spaces.Box(-1, 1, (1, 3)), 1, images=True).observation
    assert spec.flatten(np.float32([[-1, -0.6, 1]])).tolist() == [0, 51, 255]


@pytest.mark.parametrize(("high", "least", "most"), [(1, 20, 200), (255, 0.1, 0.4)])
def test_values_that_belie_their_range_are_seen_as_numbers_and_refused_as_an_image(
    high, least, most
):
    given = {"env.kwargs": {"high": high, "least": least, "most": most}, "total_steps": 5}
    quick_train(Steady, out="run", **given)
    policy, ramp = load_policy("run"), Steady(0, high, least, most).ramp
    assert policy(ramp) != policy(ramp[::-1])
    assert "observation.images=true" in Path("run/train.log").read_text()
    with pytest.raises(UsageError, match=f"holds {least} to {most}, but is declared as 0 to"):
        quick_train(Steady, observation={"images": True}, **given)


def test_the_run_says_what_it_takes_for_an_image():
    assert quick_train(kind("Spot"), out="run", total_steps=2)["images"] == ["observation"]
    assert "an image of 40×48 with 3" in Path("run/train.log").read_text("utf-8")


@pytest.mark.parametrize(("images", "words"), [(True, "has none"), (["eye"], "no key")])
def test_an_image_that_is_not_there_is_refused(images, words):
    with pytest.raises(UsageError, match=words):
        quick_train(observation={"images": images})
