"""Batches from real environments, against what those give when they are played with the goal."""

import copy
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from sac_cli import train
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import initial_weights
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import Task
from sac_cli.errors import UsageError
from sac_cli.hydra_app.layers import compose
from sac_cli.learners.backends import make_learner
from sac_cli.learners.contract import Optimisation
from sac_cli.runs.instances import make_instances
from sac_cli.training.assembly import make_trainer
from tests import goals
from tests.helpers import QUICK, assert_same_run, goal_task, quick_train

GAMMA, ACHIEVED, DESIRED = 0.5, slice(0, 2), slice(2, 4)


resources = ExitStack()


@pytest.fixture(autouse=True)
def closed_afterwards():
    with resources:
        yield


def collected(name, turns, **settings):
    """A trainer that has taken random steps, and each copy's steps."""
    usual = {"env": goal_task(name), "gamma": GAMMA, "eval.episodes": 0, "batch_size": 50}
    config = compose(QUICK | usual | {"total_steps": 10**4, "warmup_steps": 10**4} | settings)
    first = Adapter(Task.of(config))
    spec = AgentSpec.of(config, first.spaces)
    instances, weights = (
        make_instances(config, Task.of(config), first, resources),
        initial_weights(spec, 0),
    )
    learner = make_learner("fused", spec, Optimisation.of(config), weights)
    trainer = make_trainer(config, spec, weights, instances.copies, learner, instances.goals)
    steps, step = [[] for _ in range(config.env.num)], trainer.collector.step

    def noting(actor, meanwhile=None):
        turn = step(actor)
        for own, seen, action, outcome in zip(steps, *turn, strict=True):
            own.append((seen.copy(), action.copy(), outcome))
        return turn

    trainer.collector.step = noting
    for _ in range(turns):
        trainer.collect()
    return trainer, steps, instances.notes


def transitions(trainer, batches):
    for _ in range(batches):
        yield from zip(*copy.deepcopy(trainer.samplers[0].sample()), strict=True)


def rest_of_episode(steps, action):
    for own in steps:
        for start in (i for i, step in enumerate(own) if step[1][0] == action[0]):
            ends = (i + 1 for i in range(start, len(own)) if own[i][2].episode)
            return own[start : next(ends, len(own))]
    raise AssertionError("no such step was taken")


@pytest.mark.parametrize(
    "name",
    [
        "Dock",
        "Ending",
        "Declared",
        "Straying",
        "Crashing",
        "Fuel",
        "BatchedFuel",
        "Effort",
        "NoAxis",
    ],
)
@pytest.mark.parametrize(("copies", "n_step"), [(1, 1), (3, 4)])
def test_a_transition_is_what_the_environment_gives_for_its_goal(name, copies, n_step):
    kwargs = {"reach": 0.3, "steps": 12}
    settings = {"env.kwargs": kwargs, "env.num": copies, "env.subprocesses": False}
    trainer, steps, _ = collected(name, 605, buffer_size=300, n_step=n_step, **settings)
    env, seen = getattr(goals, name)(**kwargs), Counter()
    for observation, action, reward, discount, following in transitions(trainer, 10):
        rest = rest_of_episode(steps, action)
        candidates = [rest[0][0][DESIRED], *(step[2].observation[ACHIEVED] for step in rest)]
        which = int(np.argmin([abs(goal - observation[DESIRED]).max() for goal in candidates]))
        assert observation[DESIRED] == pytest.approx(candidates[which], abs=1e-6)
        env.place, env.goal, env.time = rest[0][0][ACHIEVED], candidates[which], 0
        expected, factor = 0, 1
        for _, taken, _ in rest[:n_step]:
            reached, earned, terminated, _, _ = env.step(taken)
            expected, factor = expected + factor * earned, factor * GAMMA * (not terminated)
            if terminated:
                break
        assert (reward, discount) == pytest.approx((expected, factor), abs=1e-5)
        if discount:
            assert following == pytest.approx(
                np.hstack([*dict(sorted(reached.items())).values()]), abs=1e-6
            )
        seen.update({"real": which == 0, "ends": not discount})
        seen["goes on after all"] += bool(discount and rest[:n_step][-1][2].terminated)
    assert seen["real"] == 100
    assert bool(seen["ends"]) == (env.ends_on_success or name == "Straying")
    assert bool(seen["goes on after all"]) == (name == "Straying")


def test_every_later_goal_of_a_long_unfinished_episode_is_as_likely():
    trainer, steps, _ = collected("Dock", 700, buffer_size=300, **{"env.kwargs.steps": 1000})
    places = np.array([step[2].observation[ACHIEVED] for step in steps[0]])
    actions, shares = np.array([step[1] for step in steps[0]]), []
    for observation, action, *_ in transitions(trainer, 100):
        now, distances = (
            abs(actions - action).sum(1).argmin(),
            abs(places - observation[DESIRED]).sum(1),
        )
        if distances.min() < 1e-5:
            shares.append((distances.argmin() - now + 0.5) / (700 - now))
    counts, _ = np.histogram(shares, 5, (0, 1))
    assert counts.sum() == 4000 and counts == pytest.approx([800] * 5, rel=0.12)


@pytest.mark.parametrize(("copies", "size"), [(1, 10_000), (3, 600)])
def test_half_of_a_batch_is_of_steps_that_lead_up_to_a_change_of_the_achieved_goal(copies, size):
    settings = {"env.kwargs.steps": 10, "env.num": copies, "env.subprocesses": False}
    trainer, steps, _ = collected("Block", 1500 // copies, buffer_size=size, **settings)

    def leads_to_a_hit(action):
        return any(taken[0] > 0.96 for _, taken, _ in rest_of_episode(steps, action))

    stored = [step[1] for own in steps for step in own[-size // copies :]]
    eventful = {action.tobytes(): leads_to_a_hit(action) for action in stored}
    drawn = np.array([eventful[t[1].tobytes()] for t in transitions(trainer, 40)]).reshape(40, 50)
    assert 0.05 < (share := np.mean([*eventful.values()])) < 0.15
    assert drawn[:, :25].mean() > 0.85
    assert drawn[:, 25:].mean() == pytest.approx(share, abs=0.03)


def test_one_eventful_episode_among_many_does_not_fill_the_batch():
    trainer, _, _ = collected("Block", 10, **{"env.kwargs": {"steps": 10, "hit": -1}})
    trainer.collector._envs.call("set_attr", {0: ("hit", 2)})
    for _ in range(3190):
        trainer.collect()
    first = trainer.buffer.action[:10, 0]
    share = np.mean([action[0] in first for _, action, *_ in transitions(trainer, 100)])
    assert share == pytest.approx(0.05, abs=0.015)  # 32 tries at 1 in 320, for half of the rows.


def test_without_the_focus_every_step_is_as_likely_as_in_the_published_her():
    trainer, _, _ = collected("Block", 10, her_focus=0, **{"env.kwargs": {"steps": 10, "hit": -1}})
    trainer.collector._envs.call("set_attr", {0: ("hit", 2)})
    for _ in range(90):
        trainer.collect()
    first = trainer.buffer.action[:10, 0]
    share = np.mean([action[0] in first for _, action, *_ in transitions(trainer, 100)])
    assert share == pytest.approx(0.1, abs=0.015)


def test_relabelled_goals_and_rewards_are_within_the_normalised_range():
    trainer, _, _ = collected(
        "OneFarGoal", 600, **{"normalise.observations": True, "normalise.rewards": True}
    )
    observation, _, reward, _, _ = map(np.array, zip(*transitions(trainer, 10), strict=True))
    relabelled = observation[:, DESIRED][observation[:, DESIRED].max(axis=1) < 0]
    assert len(relabelled) == 400 and relabelled.std(axis=0).min() > 0.01
    assert set(np.round(reward)) == {0, 400}


def test_goals_far_from_zero_keep_their_digits():
    settings = {"env.kwargs.reach": 0.2, "normalise.observations": True}
    near, far = (
        np.array(
            [
                t[2]
                for t in transitions(
                    collected("Dock", 300, **settings, **{"env.kwargs.offset": offset})[0], 5
                )
            ]
        )
        for offset in (0, 1e9)
    )
    assert set(near) == {0, -1} and (near == far).all()


@pytest.mark.parametrize("discrete", [False, True])
def test_goals_of_whole_numbers_reach_compute_reward_in_their_own_type(discrete):
    trainer, _, _ = collected("Bits", 100, **{"env.kwargs.discrete": discrete})
    for _, _, reward, _, following in transitions(trainer, 3):
        achieved, desired = np.split(following, 2)
        assert reward == -abs(achieved - desired).sum() / (1 + discrete)


@pytest.mark.parametrize(
    ("name", "slow"),
    [("Dock", ""), ("BatchedFuel", ""), ("NoAxis", "compute_reward"), ("Declared", "compute_term")],
)
def test_the_run_says_that_it_relabels_and_what_slows_that(name, slow):
    first, *rest = collected(name, 0)[2]
    assert "relabelled in hindsight" in first
    assert [note[: len(slow)] for note in rest] == [slow] * bool(slow)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ("Pendulum-v1", "achieved_goal and desired_goal"),
        (goal_task("scaled"), "TransformReward changes the rewards"),
        (goal_task("magnified"), "TransformObservation changes the goals"),
        (goal_task("Broken"), "AttributeError"),
    ],
)
def test_what_cannot_be_relabelled_is_refused_or_trained_without(env, cause):
    with pytest.raises(UsageError, match=cause):
        quick_train(env, her=True)
    quick_train(env, total_steps=110, out="run", **{"eval.episodes": 0})
    assert (cause in Path("run/train.log").read_text()) == (env != "Pendulum-v1")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Crashing", {"algo": "sac_plus", "n_step": 3, "buffer_size": 200}),
        ("Fuel", {"algo": "sac_v1", "env.num": 2}),
        ("Block", {"algo": "sac_v2", "buffer_size": 250, "observation.history": 2}),
        ("Ending", {"algo": "sac_v2", "backend": "torch"}),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(name, settings):
    settings |= {"env.kwargs.reach": 0.3}
    quick_train(goal_task(name), out="whole", total_steps=400, **settings)
    quick_train(goal_task(name), out="parts", total_steps=300, **settings)
    train(resume="parts", total_steps=400, trust=True)
    assert_same_run("whole", "parts")


def test_hindsight_solves_a_sparse_task_that_fails_without():
    settings = {"algo": "sac_plus", "networks": [64, 64], "batch_size": 64, "gamma": 0.9}
    settings |= {"total_steps": 4000, "warmup_steps": 500, "eval.every": 0, "eval.episodes": 20}
    with_it, without = (
        train(goal_task("Ending"), her=her, **settings)["final_return"] for her in ("auto", False)
    )
    assert with_it > -10 and without < -20
