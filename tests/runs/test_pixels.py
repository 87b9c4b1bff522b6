"""Images, and the user's own encoder."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from sac_cli import UsageError, load_policy, train
from sac_cli.agent.layout import Layout
from sac_cli.learners.contract import Batch
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import bytes_per_row
from sac_cli.replay.sampler import Sample
from sac_cli.replay.shifts import shift_images
from sac_cli.runs.scoring import OwnController, score
from tests.helpers import kind, learner_for, quick_train, random_inputs, sh, spaces_of
from tests.kinds import ENCODER

PICTURE = np.random.default_rng(0).integers(0, 256, (64, 32, 3)).astype(np.uint8)


def camera(shape, high=255, dtype="u1"):
    return spaces.Box(0, high, shape, dtype)


@pytest.mark.parametrize(
    ("image", "high", "channels"),
    [
        (PICTURE, 255, [0, 1, 2]),
        (PICTURE.transpose(2, 0, 1), 255, [0, 1, 2]),
        (PICTURE[..., 1], 255, [1]),
        (PICTURE[..., 2:], 255, [2]),
        (np.float32(PICTURE / 255), 1, [0, 1, 2]),
        (np.array([PICTURE, PICTURE[..., ::-1]]), 255, [0, 1, 2, 2, 1, 0]),
    ],
    ids=["last", "first", "grey", "one channel", "floats", "stacked"],
)
def test_each_form_of_an_image_becomes_the_means_of_its_blocks(image, high, channels):
    spec = spaces_of(
        camera(image.shape, high, image.dtype), 1, image_size=16, images=True
    ).observation
    means = PICTURE.reshape(16, 4, 16, 2, 3).mean(axis=(1, 3)).transpose(2, 0, 1)[channels]
    flat = spec.flatten(image)
    assert abs(flat - means.ravel()).max() <= 0.5001 and not (flat % 1).any()
    assert (spec.flatten([image, image]) == flat).all()


def test_a_frame_takes_little_more_than_its_bytes():
    assert bytes_per_row(spaces_of(camera((84, 84, 1)), 6, image_size=16)) < 1.2 * 16 * 16


def test_a_buffer_that_will_not_fit_is_refused():
    chosen = {"env.kwargs.shape": [500, 500, 3], "observation.image_size": 500}
    with pytest.raises(UsageError, match=r"buffer_size=\d+ fits.*observation.image_size"):
        quick_train(kind("Spot"), total_steps=10**7, buffer_size=10**7, **chosen)


def test_shifts_move_all_channels_together_and_repeat_the_edge():
    layout = Layout(spaces_of(camera((32, 16, 3)), 1))
    sample, image = (
        Sample.into(Batch.zeros(200, layout.size, 1)),
        PICTURE[:32, :16].transpose(2, 0, 1),
    )
    sample.batch.observation[:] = image.ravel()
    shift_images(
        sample, layout.cameras[0], RandomBlocks(0, "test", "uniform", (2, 200, 2)), np.ones(3, "f4")
    )()
    padded = np.pad(image, [(0, 0), (2, 2), (1, 1)], "edge")
    crops = {padded[:, y : y + 32, x : x + 16].tobytes() for y in range(5) for x in range(3)}
    assert {row.astype("u1").tobytes() for row in sample.batch.observation} == crops


def test_it_learns_from_a_camera_and_its_demonstrations():
    pytest.importorskip("minari")
    score(OwnController(kind("points"), {"env": kind("Spot")}), 20, 0, record=Path("shown"))
    chosen = {"algo": "sac_v2", "alpha": 0.01, "lr": 3e-3, "batch_size": 32, "demos": "shown"}
    chosen |= {"networks.hidden": [32], "eval.episodes": 20, "eval.every": 0}
    result = quick_train(kind("Spot"), observation={"image_size": 12}, **chosen)
    assert result["backend"] == "torch" and result["final_return"] > 0.8


def test_a_grid_of_small_codes_is_told_apart():
    chosen = {"algo": "sac_v2", "alpha": 0.01, "lr": 3e-3, "eval.episodes": 20, "eval.every": 0}
    assert quick_train(kind("Codes"), total_steps=300, **chosen)["final_return"] == 1


def test_the_numpy_policy_sees_as_the_learner_does():
    from sac_cli.agent.policy import Policy
    from sac_cli.agent.spec import AgentSpec
    from sac_cli.hydra_app.layers import compose

    space = spaces.Tuple([camera((32, 21, 3)), spaces.Box(-1, 1, (2,)), camera((1, 2, 5))])
    learner, rng = learner_for("torch", space, 2, batch_size=4), np.random.default_rng(0)
    spec = AgentSpec.of(compose({}), spaces_of(space, 2))
    rows = rng.integers(0, 256, (4, spec.layout.size)).astype("f4")
    rows[:, :2] /= 255
    before = learner.weights()
    learner.update(*random_inputs(rng, learner, spec.layout.size))
    assert all((before[k] != v).any() for k, v in learner.weights().items() if "encoder" in k)
    expected = learner.act(rows, np.zeros((4, 2), "f4"))
    weights = learner.weights() | {"observation.brightest": np.full(4, 255, "f4")}
    np.testing.assert_allclose(Policy(spec, weights).act(rows), expected, atol=1e-5)


@pytest.fixture
def encoded():
    Path("net.py").write_text(ENCODER)
    quick_train(out="run", total_steps=120, networks={"encoder": "net.py:Net"})
    Path("imported").unlink()


def test_the_encoder_is_imported_only_at_the_users_word(encoded):
    for attempt in (
        lambda: load_policy("run"),
        lambda: train(resume="run", total_steps=130),
        lambda: train(init="run"),
    ):
        with pytest.raises(UsageError, match=r"may not ask for.*trust=.*net.py:Net"):
            attempt()
    for command in ("sac-eval", "sac-export"):
        assert "networks.encoder=" in sh(command, "checkpoint=run", status=2).stderr
    assert not Path("imported").exists()

    Path("moved").mkdir()
    Path("net.py").rename("moved/net.py")
    typed = {"networks.encoder": "moved/net.py:Net"}
    assert train(resume="run", total_steps=130, **typed)["steps"] == 130
    assert train(init="run", total_steps=5, trust=True)["status"] == "finished"
    assert load_policy("run", encoder="moved/net.py:Net")([1, 0, 0]).shape == (1,)


def test_an_encoder_that_has_changed_is_refused(encoded):
    Path("net.py").write_text(ENCODER.replace("7", "8"))
    with pytest.raises(UsageError, match="not the encoder that was trained"):
        load_policy("run", trust=True)
    with pytest.raises(UsageError, match="other names or shapes"):
        train(resume="run", total_steps=130, trust=True)


def test_an_encoder_must_give_a_batch_of_features():
    Path("net.py").write_text(ENCODER)
    with pytest.raises(UsageError, match=r"\(batch, features\).*gave \(7,\)"):
        quick_train(networks={"encoder": "net.py:Wrong"})
