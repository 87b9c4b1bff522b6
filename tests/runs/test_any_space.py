"""Drawn spaces, from training through a resume and a dataset to `load_policy` and ONNX."""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sac_cli import UsageError, load_policy, train
from sac_cli.exporters.export import export
from tests.helpers import assert_same_run
from tests.kinds import ENCODER, Drawn, leaves_of

shapes = st.lists(st.integers(1, 3), max_size=2).map(tuple)
leaves = st.one_of(
    st.builds(spaces.Box, st.just(-3), st.just(2), shapes, st.sampled_from(["f4", "f8", "i8"])),
    st.builds(spaces.Box, st.just(0), st.just(200), st.just((2,)), st.sampled_from(["u1", "i4"])),
    st.builds(spaces.Discrete, st.sampled_from([1, 2, 5, 19]), start=st.integers(-2, 2)),
    st.builds(lambda: spaces.MultiDiscrete([[2, 3], [1, 4]], start=[[0, -1], [5, 0]])),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 3, [2, 2]])),
)
images = st.one_of(
    st.builds(
        spaces.Box,
        st.just(0),
        st.just(255),
        st.sampled_from([(20, 31, 3), (1, 9, 9), (2, 18, 18, 1)]),
        st.just("u1"),
    ),
    st.builds(spaces.Box, st.just(0), st.just(1), st.just((32, 33)), st.just("f4")),
)


def nested(leaves):
    return st.recursive(
        leaves,
        lambda inner: st.one_of(
            st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple),
            st.dictionaries(st.sampled_from(["z", "a", "é"]), inner, min_size=1).map(spaces.Dict),
        ),
        max_leaves=4,
    )


def is_image(space):
    return space.shape and np.prod(space.shape) > 50


def exported_actions(session, space, observations, history):
    """Follows the layout that the docs state."""
    names, past = [each.name for each in session.get_outputs()], []
    frames = [leaves_of(space, observations[0])] * history
    for observation in observations:
        frames = [*frames[1:], leaves_of(space, observation)]
        vectors = [spaces.flatten(s, x) for frame in frames for _, s, x in frame if not is_image(s)]
        if history > 1 and not past:
            past = [np.zeros(session.get_outputs()[-1].shape[1])] * (history - 1)
        feed = {"observation": np.concatenate([[], *vectors, *past]).astype("f4")}
        for index, (path, leaf, value) in enumerate(frames[-1]):
            if is_image(leaf):
                stack = np.array([frame[index][2] for frame in frames]) if history > 1 else value
                feed[".".join(map(str, ("observation", *path))) if path else "image"] = stack
        feed = {each.name: feed[each.name][None] for each in session.get_inputs()}
        found = {name: x[0] for name, x in zip(names, session.run(None, feed), strict=True)}
        past = [*past[1:], found["past_action"]] if history > 1 else []
        yield found


CAMERA = spaces.Box(0, 255, (20, 31, 3), np.uint8)
MIXED = spaces.Dict(gear=spaces.Discrete(3, start=1), pedal=spaces.Box(0, 1, (2,)))


@settings(max_examples=14)
@given(
    seen=nested(leaves) | nested(leaves | images),
    withheld=st.none() | leaves | images,
    action_space=nested(leaves),
    history=st.sampled_from([1, 3]),
    algo=st.sampled_from(["sac_v1", "sac_v2", "sac_plus"]),
    own=st.sampled_from([False, False, False, True]),
)
@example(spaces.Tuple([CAMERA, MIXED]), CAMERA, MIXED, 2, "sac_plus", True)
@example(CAMERA, None, MIXED, 2, "sac_plus", False)
def test_it_trains_resumes_exactly_and_acts_alike_everywhere(
    seen, withheld, action_space, history, algo, own
):
    folder = Path(tempfile.mkdtemp(dir="."))
    whole, deployed = seen, seen
    if withheld is not None:
        whole, deployed = spaces.Dict(a=withheld, b=seen), spaces.Dict(b=seen)
    (folder / "net.py").write_text(ENCODER)
    chosen = {"algo": algo, "warmup_steps": 12, "batch_size": 8, "buffer_size": 30, "n_step": 2}
    chosen |= {"eval.episodes": 1, "eval.every": 10, "log.every": 10, "policy_tau": 0.5}
    chosen["networks"] = {"hidden": [8], "encoder": f"{folder}/net.py:Net" if own else None}
    chosen["observation"] = {"history": history, "image_size": 16}
    chosen["observation.critic_only"] = ["a"] * (withheld is not None)

    def make():
        return Drawn(whole, action_space)

    train(make, out=folder / "whole", total_steps=50, **chosen)
    train(make, out=folder / "parts", total_steps=40, **chosen)
    train(make, resume=folder / "parts", total_steps=50, trust=own)
    assert_same_run(folder / "whole", folder / "parts")

    policy = load_policy(folder / "whole", trust=own)
    export(policy, folder / "policy.onnx")
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    deployed.seed(0)
    observations = [deployed.sample() for _ in range(4)]
    for observation, found in zip(
        observations, exported_actions(session, deployed, observations, history), strict=True
    ):
        action = policy(observation)
        assert action_space.contains(action)
        for path, space, value in leaves_of(action_space, action):
            theirs = found[".".join(map(str, ("action", *path)))]
            assert space.contains(np.array(theirs, space.dtype))
            np.testing.assert_allclose(theirs, value, atol=1e-3)


@pytest.mark.parametrize("role", ["observation", "action"])
@pytest.mark.parametrize(
    "space",
    [spaces.Text(5), spaces.Sequence(spaces.Discrete(2)), spaces.Graph(spaces.Discrete(2), None)],
    ids=["text", "sequence", "graph"],
)
def test_what_has_no_fixed_size_is_refused_with_advice(space, role):
    both = {"observation_space": MIXED, "action_space": MIXED}
    both[f"{role}_space"] = spaces.Dict(x=space)
    with pytest.raises(UsageError, match=rf"{role}\['x'\].*no fixed size.*{role.title()}Wrapper"):
        train(lambda: Drawn(**both))
