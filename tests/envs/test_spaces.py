"""Properties over generated spaces."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import assume, given
from hypothesis import strategies as st

from sac_cli import load_policy
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import initial_weights
from sac_cli.envs.describe import describe, describe_actions, describe_observations
from sac_cli.exporters.export import export
from sac_cli.hydra_app.layers import compose
from sac_cli.runs.scoring import TrainedPolicy, score
from sac_cli.storage.checkpoint import Checkpoint

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
leaves = st.one_of(
    st.builds(spaces.Box, st.just(-np.inf), st.just(np.inf), shapes, st.sampled_from(["f4", "f8"])),
    st.builds(spaces.Box, st.just(0), st.just(9), shapes, st.sampled_from(["u1", "i8"])),
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-2, 2)),
    st.builds(lambda: spaces.MultiDiscrete([[2, 3], [1, 4]], start=[[0, -1], [5, 0]])),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
    st.builds(spaces.Text, st.integers(1, 4), charset=st.just("abc")),  # Stored runs have it.
    st.builds(lambda: spaces.OneOf([spaces.Discrete(3), spaces.Box(0, 1, (2,))])),
)
observation_spaces = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple),
        st.dictionaries(st.sampled_from(["z", "a", "é/1"]), inner, min_size=1).map(spaces.Dict),
    ),
    max_leaves=5,
)


@st.composite
def action_spaces(draw):
    dtype, shape = draw(st.sampled_from(["f2", "f4", "f8"])), draw(shapes)
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    low = rng.normal(size=shape) * draw(st.sampled_from([1e-9, 1, 1e4]))
    high = low + rng.random(shape) * draw(st.sampled_from([0, 1e-7, 1e-2, 10]))
    return spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)


@given(observation_spaces)
def test_flattening_is_gymnasiums_single_or_batched(space):
    space.seed(0)
    spec, samples = describe_observations(space), [space.sample() for _ in range(3)]
    expected = np.float64([spaces.flatten(space, sample) for sample in samples])
    assert (spec.flatten(samples[0]) == expected[0]).all()
    assert np.array_equal(spec.flatten(samples), expected)
    assert (
        spec.flatten(concatenate(space, samples, create_empty_array(space, 3))) == expected
    ).all()


@given(action_spaces(), st.floats(-1, 1, width=32))
def test_every_action_is_inside_the_space(space, fraction):
    spec = describe_actions(space)
    for value in (-1, fraction, 1):
        action = spec.scale(np.full(spec.size, value, np.float32))
        assert isinstance(action, np.ndarray) and action.dtype == space.dtype
        assert space.contains(action)
    np.testing.assert_allclose(action, space.high, rtol=1e-6)


# An environment with the spaces in `CASE`, which records what it is shown and given.
RECORDING_ENV = """
import gymnasium as gym
from tests.envs.test_spaces import CASE

class Env(gym.Env):
    def __init__(self):
        self.observation_space, self.action_space = CASE.observation_space, CASE.action_space

    def reset(self, *, seed=None, options=None):
        return self.show(), {}

    def step(self, action):
        CASE.actions.append(action)
        return self.show(), 0.0, False, len(CASE.actions) == 4, {}

    def show(self):
        CASE.observations.append(self.observation_space.sample())
        return CASE.observations[-1]
"""
CASE = SimpleNamespace()


@given(observation_spaces, action_spaces())
def test_load_policy_evaluation_and_onnx_agree(observation_space, action_space):
    low, high = action_space.low.astype(float), action_space.high.astype(float)
    assume(action_space.dtype != "f8" or (high - low > 2 * np.spacing(np.float32(abs(low)))).all())
    observation_space.seed(0)
    vars(CASE).update(observation_space=observation_space, action_space=action_space)
    vars(CASE).update(observations=[], actions=[])
    Path("recording.py").write_text(RECORDING_ENV)
    config, described = compose({"env": "recording.py:Env", "networks": [8]}), describe(CASE)
    spec = AgentSpec.of(config, described)
    weights = initial_weights(spec, 0)
    weights["policy.1.weight"] *= 10  # Some actions saturate.
    file = Path("agent.safetensors")
    Checkpoint(config, spec, 0, weights).write(file)

    score(TrainedPolicy(file, {"env": "recording.py:Env"}, True, False), 1, 0)
    policy, shown, sent = load_policy(file), CASE.observations[:4], np.array(CASE.actions)
    assert all(map(action_space.contains, CASE.actions))
    assert (np.array([policy(observation) for observation in shown]) == sent).all()

    export(policy, Path("agent.onnx"))
    flat = np.float32([spaces.flatten(observation_space, observation) for observation in shown])
    (exported,) = onnxruntime.InferenceSession("agent.onnx").run(["action"], {"observation": flat})
    batch = concatenate(observation_space, shown, create_empty_array(observation_space, 4))
    precision = (
        2 * max(np.finfo(action_space.dtype).eps, np.finfo("f4").eps) * (abs(low) + abs(high))
    )
    for actions in (exported.astype(float), policy(batch).astype(float)):
        assert actions.shape == sent.shape and ((low <= actions) & (actions <= high)).all()
        assert (abs(actions - sent) <= 1e-4 * (high - low) + precision + 1e-7).all()
