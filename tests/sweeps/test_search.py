"""A search looks where it was asked to, by itself, and crowns the best."""

import pytest

from sac_cli import UsageError, load_runs
from sac_cli.sweeps.directory import SweepDirectory
from tests.helpers import quick_arguments, quick_train, sh, toy

PRICE = "env.kwargs.price"


def search(prices, *more, status=0):
    task = *quick_arguments(env=toy("Priced"), total_steps=2), "env.log_info=[cost]"
    plan = "search=sac", "hydra.sweeper.sampler.seed=0", "fresh_seeds=1", "jobs=1"
    return sh("sac-train", "-m", *task, *plan, f"{PRICE}={prices}", *more, status=status)


def test_minimising_a_metric_of_which_lower_is_better_crowns_the_cheapest():
    lower = "eval.metric=min:info/cost", "hydra.sweeper.direction=minimize"
    search("interval(1,9)", *lower, "hydra.sweeper.n_trials=3", "leaders=1", "out=s")
    tried = set(load_runs("s")[PRICE])
    assert len(tried) == 3 and load_runs("s/leaders")[PRICE] == [min(tried)]


def test_minimising_one_of_which_higher_is_better_is_refused():
    said = search("interval(1,9)", "hydra.sweeper.direction=minimize", status=2).stderr
    assert "eval.metric=min:return" in said


def test_a_range_leaves_its_end_out_as_in_a_grid():
    search("range(1,2)", "hydra.sweeper.n_trials=3", "leaders=0", "out=s")
    assert set(load_runs("s")[PRICE]) == {1}


def test_searches_that_share_a_storage_keep_their_own_trials():
    shared = "hydra.sweeper.storage=sqlite:///both.db", "hydra.sweeper.n_trials=1"
    search("interval(100,200)", *shared, "eval.metric=info/cost", "leaders=0", "out=dear")
    search("interval(1,2)", *shared, "eval.metric=info/cost", "leaders=1", "out=cheap")
    assert load_runs("cheap/leaders")[PRICE][0] <= 2


def test_a_study_keeps_its_algorithm_when_the_default_is_another(tmp_path):
    study = SweepDirectory(tmp_path / "study")
    quick_train(toy("Slider"), out=study.path / "0", total_steps=2)
    study.mark(arguments={"alpha": "choice(learned, 0.2)"})
    study.check_same_study({"alpha": "choice(learned,0.2)", "algo": "sac_v1"})
    study.check_same_algo({"sac_v1"})
    with pytest.raises(UsageError, match="Add algo=sac_v1"):
        study.check_same_algo({"sac_plus"})
