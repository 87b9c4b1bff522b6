from pathlib import Path

import numpy as np
import pytest

from sac_cli import UsageError, train
from sac_cli.runs.scoring import TrainedPolicy, score
from sac_cli.storage.checkpoint import read_checkpoint
from tests.helpers import quick_train, rows, same_weights, toy, weights_of
from tests.learners.test_oracle import output


def test_pendulum_is_solved_with_the_defaults(algo):
    train("Pendulum-v1", algo=algo, out="run")
    last = Path("run/checkpoints/last.safetensors")
    result = score(TrainedPolicy(last, {}, True, False), 50, 0)
    assert result.figures()["return_mean"] > -170


@pytest.mark.parametrize(
    ("terminated", "truncated", "last_value"), [(False, True, 2), (True, False, 1), (True, True, 1)]
)
def test_time_outs_bootstrap_and_terminations_do_not(terminated, truncated, last_value):
    """With γ = ½ and a reward of 1, the last step is worth 1 if nothing follows, and else 2."""
    env = {"env.kwargs": {"terminated": terminated, "truncated": truncated}}
    settings = {"gamma": 0.5, "alpha": 0, "lr": 3e-3, "tau": 0.05, "total_steps": 2000}
    quick_train(toy("Constant"), out="run", **env, **settings)
    q = output(weights_of("run"), "q1", np.array([1, 0, 0.0]))
    assert q == pytest.approx(last_value, abs=0.1)


@pytest.mark.parametrize("algo", ["sac_v1", "sac_v2", "sac_plus"])
@pytest.mark.parametrize("alpha", ["learned", "fixed", 0])
def test_reporting_never_changes_what_is_learned(backend, algo, alpha):
    common = {"backend": backend, "algo": algo, "alpha": alpha, "total_steps": 220}
    quick_train(out="never", **common, **{"eval.episodes": 0})
    quick_train(out="often", **common, **{"eval.every": 70, "log.every": 7, "save.every": 30})
    assert same_weights(weights_of("never"), weights_of("often"))


def test_seeds_differ():
    for seed in (0, 1):
        quick_train(out=str(seed), seed=seed)
    assert not same_weights(weights_of("0"), weights_of("1"))


def test_every_evaluation_uses_the_same_start_states():
    quick_train(out="run", warmup_steps=500)
    assert len({row["return_mean"] for row in rows("run/eval.csv")}) == 1
    assert [row["step"] for row in rows("run/eval.csv")] == ["200", "400", "500"]


@pytest.mark.parametrize(("copies", "rate", "updates"), [(1, 0.1, 40), (4, 0.1, 40), (5, 2, 800)])
def test_updates_are_counted_per_transition(copies, rate, updates):
    env = {"env.num": copies, "env.subprocesses": False}
    assert quick_train(updates_per_step=rate, **env)["updates"] == updates


def test_init_starts_from_the_networks_and_their_alpha_without_random_actions():
    settings = {"lr": 3e-3, "gamma": 0.9}
    quick_train(toy("Slider"), out="first", total_steps=2500, **settings)
    first = read_checkpoint(Path("first"))
    train(toy("Slider"), init="first", out="tuned", total_steps=500, **{"env.kwargs.gain": 0.25})
    tuned = read_checkpoint(Path("tuned"))  # Still in its warm-up.
    assert tuned.config.networks.hidden == (16, 16)
    assert tuned.alpha == pytest.approx(first.alpha)
    assert (tuned.weights["q2.1.weight"] == first.weights["q2.1.weight"]).all()
    random_return = float(rows("first/metrics.csv")[0]["episode_return"])
    assert float(rows("tuned/metrics.csv")[0]["episode_return"]) > max(random_return + 5, 15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"networks": "large"}, "networks.hidden is"),
        ({"algo": "sac_v2"}, "algo is sac_v2"),
        ({"algo": "sac_plus"}, "algo is sac_plus"),
        ({"normalise.observations": True}, "normalise.observations is True"),
        ({"env": "MountainCarContinuous-v0"}, "do not fit"),
    ],
)
def test_init_refuses_networks_that_do_not_fit(trained, settings, message):
    with pytest.raises(UsageError, match=message):
        train(init=trained, **settings)
