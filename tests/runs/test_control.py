"""What counts as best, when a run stops, and callbacks."""

import csv
from pathlib import Path

import pytest

from sac_cli import RunError, UsageError, events, load_policy, load_runs, train
from sac_cli.config.metric import Metric
from sac_cli.hydra_app.layers import compose
from sac_cli.learners.contract import Optimisation
from sac_cli.reports.plots import run_figure
from sac_cli.reports.ranking import rank
from sac_cli.reports.report import curve_of, ranking_figure
from sac_cli.reports.results import find_results
from sac_cli.storage.directory import RunDirectory
from tests.helpers import ROOT, assert_same_run, quick_train, rows, sh, summary, toy

PORTED = {"id": toy("Ported"), "log_info": ["last:level"], "kwargs": {"port": "${sac.index:}"}}


@pytest.mark.parametrize(
    "metric", ["min:return", "length", "min:length", "success", "min:info/ones"]
)
def test_the_best_checkpoint_is_judged_by_the_metric_and_then_the_return(metric):
    chosen = {"eval.metric": metric, "eval.every": 50, "eval.episodes": 3, "env.log_info": "ones"}
    quick_train(toy("Slider"), out="run", lr=0.01, total_steps=250, **chosen)
    result, judged = train(toy("Slider"), resume="run", total_steps=400), Metric.parse(metric)
    sign, table = -1 if "min" in metric else 1, rows("run/eval.csv")
    best = max(table, key=lambda row: (sign * float(row[judged.column]), float(row["return_mean"])))
    assert (result["best_step"], result["best_metric"]) == (
        int(best["step"]),
        float(best[judged.column]),
    )


def test_a_metric_must_be_logged():
    with pytest.raises(UsageError, match=r"env.log_info=\[energy\]"):
        quick_train(eval={"metric": "min:info/energy"})


def test_the_ranking_the_plots_and_the_table_take_the_same_values():
    for name, limit in (("short", 3), ("long one", 9)):
        task = {"id": toy("Slider"), "max_episode_steps": limit, "log_info": "ones"}
        made = quick_train(task, name=name, total_steps=100, **{"eval.every": 50})["directory"]
    assert Path(made).name.startswith("long_one_")
    results = find_results([Path("outputs")])
    for metric, first in (("info/ones", "long one"), ("min:length", "short")):
        assert f"name={first}" in rank(results, Metric.parse(metric)).groups[0].label
    with pytest.raises(UsageError, match="Choose from: return, length, info/ones"):
        rank(results, Metric.parse("info/twos"))
    assert (
        "final length (lower is better)"
        in sh("sac-report", "runs=outputs", "metric=min:length").stdout
    )
    titles = {axes.get_title("left") for axes in run_figure(RunDirectory(Path(made))).axes}
    labels = {axes.get_ylabel() for axes in ranking_figure(rank(results)).axes}
    assert {"Success rate", "info/ones"} <= titles
    assert {"evaluation success rate", "evaluation info/ones"} <= labels

    table = load_runs("outputs")
    found = sorted(zip(table["name"], table["step"], table["is_last"], strict=True))
    assert found == [
        (name, step, step == 100) for name in ("long one", "short") for step in (50, 100)
    ]
    assert len({len(column) for column in table.values()}) == 1


@pytest.mark.parametrize(("key", "limit"), [("at_return", -1e4), ("after_minutes", 1e-9)])
def test_a_run_that_stops_early_is_finished_says_why_and_can_be_extended(key, limit, trained):
    result = quick_train(out="run", stop={key: limit})
    assert (result["status"], result["stopped_by"]) == ("finished", f"stop.{key}={limit}")
    assert result["steps"] <= 200 and result["final_return"] is not None
    assert f"change stop.{key}" in sh("sac-train", "resume=run").stdout
    assert train(resume="run", stop={key: None})["stopped_by"] is None
    assert_same_run(trained, "run")


def test_stopping_at_a_success_rate():
    chosen = {"lr": 0.01, "gamma": 0.5, "total_steps": 5000, "eval.episodes": 4, "alpha": 0.01}
    assert quick_train(toy("Slider"), out="run", stop={"at_success": 1}, **chosen)["steps"] < 5000
    *before, last = (float(row["success_rate"]) for row in rows("run/eval.csv"))
    assert last == 1 and 1 not in before


def test_the_learning_rate_falls_over_the_steps_after_the_warm_up():
    chosen = {"lr": 1e-3, "lr_decay.to": 0, "total_steps": 3000, "updates_per_step": 0.5}
    lr_at = Optimisation.of(compose(chosen)).lr_at
    assert [lr_at(n) for n in (1, 501, 1001, 9999)] == pytest.approx([1e-3, 5e-4, 0, 0])


def test_a_run_whose_rate_has_fallen_to_zero_is_extended_only_with_a_new_one():
    quick_train(out="run", total_steps=150, lr_decay={"to": 0})
    with pytest.raises(UsageError, match=r"learn nothing more. Add lr_decay.steps=200"):
        train(resume="run", total_steps=300)
    assert not train(resume="run", total_steps=300, lr_decay={"steps": 200})["exact"]


def test_shaping_is_compared_by_success_and_runs_that_stopped_keep_their_curves():
    for seed in (0, 1):
        for wrappers in ([], [{"_target_": f"{ROOT}/tests/kinds.py:unchanged"}]):
            chosen = {
                "env.wrappers": wrappers,
                "stop.at_return": -1e9,
                "eval.every": 20 + 20 * seed,
            }
            quick_train(toy("Slider"), seed=seed, **chosen)
    (board,) = rank(find_results([Path("outputs")]), Metric("success_rate")).leaderboards
    assert "Welch" in board.verdict and "had 20 to 40 steps" in board.verdict
    assert curve_of(board.groups[0]).mean[-1] == board.groups[0].final_mean("return_mean")


def curriculum(event):
    if isinstance(event, events.EpisodeEnded):
        event.run.log("=level", max(event.run.call("harder", by=1)))
    elif isinstance(event, events.Measured) and event.row["step"] == 200:
        event.run.set_attr("level", 1000)


def test_a_curriculum_resumes_exactly_after_a_callback_has_raised():
    def jams(event):
        return 1 / (not isinstance(event, events.EpisodeEnded) or event.run.step < 260)

    quick_train(PORTED, out="whole", callbacks=[curriculum])
    with pytest.raises(RunError, match="callback jams raised ZeroDivisionError on EpisodeEnded"):
        quick_train(PORTED, out="parts", callbacks=[curriculum, jams])
    assert summary("parts")["status"] == "failed" and summary("parts")["steps"] >= 260
    train(toy("Ported"), resume="parts", callbacks=[curriculum])
    assert_same_run("whole", "parts")
    logged = list(csv.DictReader(Path("parts/logged.csv").read_text().splitlines()))
    assert logged == rows("whole/logged.csv") and summary("parts")["exact"]
    assert logged[0]["name"] == "custom/=level" and float(logged[-1]["value"]) > 1000


def test_callbacks_see_every_event_change_nothing_and_can_end_the_run(trained):
    seen = []

    def watch(event):
        seen.append((type(event).__name__, event.run.step))
        if isinstance(event, events.Finished):
            seen.append(event.run.policy()([1, 0, 0]))
        return isinstance(event, events.Evaluated) and event.is_best

    assert quick_train(out="run", callbacks=[watch])["stopped_by"] == "callback"
    assert seen.pop() == load_policy("run")([1, 0, 0])
    ending = ["Stepped", "EpisodeEnded", "Measured", "Evaluated", "Finished"]
    assert seen[:2] == [("Started", 0), ("Stepped", 1)] and seen[-5:] == [(e, 200) for e in ending]
    train(resume="run")
    assert_same_run(trained, "run")
