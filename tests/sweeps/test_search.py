"""A search looks where it was asked to, by itself, and crowns the best."""

import pytest

from sac_cli import load_runs
from tests.helpers import quick_arguments, sh, toy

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


@pytest.mark.parametrize(("text", "values"), [("range(1,2)", {1}), ("range(0,4,2)", {0, 2})])
def test_a_range_leaves_its_end_out_as_in_a_grid(text, values):
    search(text, "hydra.sweeper.n_trials=4", "leaders=0", "out=s")
    assert set(load_runs("s")[PRICE]) <= values


def test_searches_that_share_a_storage_keep_their_own_trials():
    shared = "hydra.sweeper.storage=sqlite:///both.db", "hydra.sweeper.n_trials=1"
    search("interval(100,200)", *shared, "eval.metric=info/cost", "leaders=0", "out=dear")
    search("interval(1,2)", *shared, "eval.metric=info/cost", "leaders=1", "out=cheap")
    assert load_runs("cheap/leaders")[PRICE][0] <= 2
