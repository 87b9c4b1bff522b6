"""Grouping runs by their settings, and ranking the groups within each environment."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from sac_cli.config import Config
from sac_cli.config.metric import Metric
from sac_cli.config.schema import DEFAULTS, Settings
from sac_cli.envs import ids
from sac_cli.errors import UsageError
from sac_cli.reports.labels import (
    differences,
    label,
    repeat_command,
    typed_form,
    without_algorithm_defaults,
)
from sac_cli.reports.results import Result
from sac_cli.reports.statistics import CONFIDENCE, Score, score, welch_p
from sac_cli.storage.directory import LEADERS
from sac_cli.storage.home import without_home

# Apart from the seed, these leave what is learned as it is.
_BESIDE_THE_POINT = (
    *("seed", "threads", "env.subprocesses", "track", "fit"),
    *("eval.metric", "eval.every", "log.every", "save.every"),
)
# Settings that have no effect unless another is on.
_NEEDS = {
    "critic.tail": "critic.bins",
    "her_focus": "her",
    "observation.image_size": "observation.images",
    "normalise.reward_offset": "normalise.rewards",
}


@dataclass
class Group:
    config: Config
    runs: dict[int, Result]  # By seed.
    metric: Metric
    settings: Settings  # Those in which the groups of the whole ranking differ.
    failed: list[int]  # The seeds that crashed, and so are in no figure.
    label: str = ""  # Those in which the groups of its environment differ.
    rank: int = 0

    @cached_property
    def values(self) -> list[float]:
        """Of the metric, in the order of the seeds."""
        return [_value(self.runs[seed], self.metric) or 0.0 for seed in self.seeds]

    @cached_property
    def score(self) -> Score:
        return score(self.values)

    @property
    def best_run(self) -> Result:
        def merit(run: Result) -> tuple[float, float]:
            return self.metric.merit(
                {"metric": _value(run, self.metric), "return": run.final_return}
            )

        return max(self.runs.values(), key=merit)

    @property
    def is_trial(self) -> bool:
        return any(run.is_trial for run in self.runs.values())

    @property
    def seeds(self) -> list[int]:
        return sorted(self.runs)

    @property
    def cut_off(self) -> bool:
        return any(run.cut_off for run in self.runs.values())

    @property
    def command(self) -> str:
        """To be passed on, so with the home directory of whoever runs it."""

        def moved(section: Any) -> Any:
            return replace(section, kwargs=without_home(section.kwargs, "${oc.env:HOME}"))

        config = replace(self.config, env=moved(self.config.env), eval=moved(self.config.eval))
        if images := self.settings.get("observation.images"):  # What `auto` came to has changed.
            config = replace(config, observation=replace(config.observation, images=images))
        return str(without_home(repeat_command(config, sorted(self.seeds + self.failed))))

    def final_mean(self, column: str) -> float | None:
        """Of a column of eval.csv, over the seeds' last evaluations."""
        values = [value for run in self.runs.values() if (value := run.final(column)) is not None]
        return fmean(values) if values else None

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self.score, name) for name in ("mean", "iqm", "ci_low", "ci_high")}
        return {
            "env": self.config.env.id,
            "rank": self.rank,
            "settings": self.settings,
            "seeds": self.seeds,
            "failed": len(self.failed),
            "failed_seeds": self.failed,
            **figures,
            "cut_off": self.cut_off,
            "returns": [self.runs[seed].final_return for seed in self.seeds],
            "metric": str(self.metric),
            "values": self.values,
            "command": self.command,
        }


@dataclass(frozen=True)
class Leaderboard:
    """The groups of one environment, best first. Returns of others are not comparable."""

    name: str
    groups: list[Group]
    verdict: str


@dataclass(frozen=True)
class Ranking:
    leaderboards: list[Leaderboard]
    left_out: list[Result]
    metric: Metric

    @property
    def groups(self) -> list[Group]:
        return [group for leaderboard in self.leaderboards for group in leaderboard.groups]

    @property
    def results(self) -> list[Result]:
        return [run for group in self.groups for run in group.runs.values()] + self.left_out


def _value(result: Result, metric: Metric) -> float | None:
    return result.final_return if metric.name == "return" else result.final(metric.column)


def _metric_for(results: Sequence[Result], asked: Metric | None) -> Metric:
    """Unless one is asked for, the `eval.metric` that the runs agree on and have, or the return."""
    own = {result.config.metric for result in results if result.config}
    metric = asked or (own.pop() if len(own) == 1 else Metric())
    ended = [result for result in results if result.final_return is not None]
    if not ended or any(_value(result, metric) is not None for result in ended):
        return metric
    if asked:
        logged = {name for r in ended for name in r.evaluations if name.startswith("info/")}
        known = ", ".join(["return", "length", *sorted(logged)])
        raise UsageError(f"No run's last evaluation has {metric.name}. Choose from: {known}.")
    return Metric()


def rank(results: Sequence[Result], asked: Metric | None = None) -> Ranking:
    metric = _metric_for(results, asked)
    members, failures, left_out = _sort_out(results, metric)
    firsts = [next(iter(runs.values())) for runs in members]
    edited = _was_edited([run for runs in members for run in runs.values()])
    datasets = Counter(path for path, _ in {(_compared(run)["demos"], run.demos) for run in firsts})
    survived = []
    for run in firsts:
        settings = _compared(run) | ({"code": run.code} if run.code and edited else {})
        if datasets[settings["demos"]] > 1:  # Another was recorded in its place.
            settings["demos"] += f"#{run.demos}"
        survived.append(settings)

    by_env, counted = defaultdict(list), set[str]()
    for runs, first, settings in zip(members, firsts, differences(survived), strict=True):
        assert first.config is not None
        # One that failed before it began has only its settings as they were typed.
        keys = {key for run in runs.values() for key in (_key(run), _typed_key(run))}
        counted |= keys
        failed = {
            seed
            for key in keys
            for seed, run in failures.get(key, ())
            if run.code in (None, first.code) and seed not in runs
        }
        by_env[first.config.env.id].append(
            Group(first.config, runs, metric, settings, sorted(failed))
        )
    # Settings that failed on every seed get no group, but the others are told apart from them too.
    wiped_out = [failed[0][1] for key, failed in failures.items() if key not in counted]
    return Ranking(
        [_leaderboard(env_id, by_env[env_id], wiped_out) for env_id in sorted(by_env)],
        left_out,
        metric,
    )


def _sort_out(
    results: Sequence[Result], metric: Metric
) -> tuple[list[dict[int, Result]], dict[str, list[tuple[int, Result]]], list[Result]]:
    """Each group's runs by seed, the failed runs and their seeds by key, and all not ranked."""
    rerun = {_typed_key(r) for r in results if r.config and r.path.parent.name == LEADERS}
    members: dict[tuple[str, str | None, str | None], dict[int, Result]] = {}
    failures, left_out = defaultdict(list), []
    for result in results:
        if result.config is None:
            left_out.append(result)
        elif result.is_trial and _typed_key(result) in rerun:
            continue  # Its fresh seeds stand for it.
        elif result.final_return is None:
            left_out.append(result)
            if result.status == "failed":
                failures[_key(result)].append((result.config.seed, result))
        elif _value(result, metric) is None:
            left_out.append(replace(result, cause=f"Its last evaluation has no {metric.name}."))
        else:
            runs = members.setdefault((_key(result), result.code, result.demos), {})
            if (first := runs.setdefault(result.config.seed, result)) is not result:
                cause = (
                    f"It has the settings and the seed of {first.path}, so it is no new evidence."
                )
                left_out.append(replace(result, status="repeated", cause=cause))
    return list(members.values()), failures, left_out


def _key(result: Result) -> str:
    return repr(sorted(_compared(result).items()))


def _typed_key(result: Result) -> str:
    return _key(replace(result, resolved={}))


def _compared(result: Result) -> Settings:
    """The settings by what they came to, so that two ways to ask for one thing are one group."""
    assert result.config is not None
    settings = typed_form(result.config.settings()) | result.resolved
    if not result.resolved:  # Nor has it chosen these.
        settings |= dict.fromkeys(result.config.fit, "auto")
    if settings["critic.hidden"] == settings["networks.hidden"]:
        settings["critic.hidden"] = None
    for key, switch in _NEEDS.items():
        if not settings[switch]:
            settings[key] = DEFAULTS[key]
    return {key: value for key, value in settings.items() if key not in _BESIDE_THE_POINT}


def _leaderboard(env_id: str, groups: list[Group], wiped_out: list[Result]) -> Leaderboard:
    groups.sort(key=lambda group: -(group.final_mean("return_mean") or 0))  # For ties.
    groups.sort(key=lambda g: (bool(g.failed), g.is_trial, -g.metric.sign * g.score.mean))
    configs = [group.config for group in groups]
    differing = without_algorithm_defaults(
        differences([group.settings for group in groups]), configs
    )
    rivals = [run for run in wiped_out if run.config and run.config.env.id == env_id]
    for place, (group, settings) in enumerate(zip(groups, differing, strict=True), start=1):
        as_typed = [_compared(replace(run, resolved={})) for run in (group.best_run, *rivals)]
        settings = settings or differences(as_typed)[0]
        group.rank, group.label = place, label(settings or {"algo": group.config.algo})
    title = label({"env": env_id}).removeprefix("env=")
    if len(names := {config.name for config in configs}) == 1 and None not in names:
        title = f"{names.pop()}, on {title}"
    return Leaderboard(title, groups, " ".join(_verdict(groups)))


def _verdict(groups: Sequence[Group]) -> Iterator[str]:
    whole = [group for group in groups if not group.failed]
    fresh = [group for group in whole if not group.is_trial]
    yield _unlike(fresh if any(g.is_trial for g in groups) and fresh else groups) or _comparison(
        fresh or whole or groups
    )
    if fresh and len(fresh) < len(whole):
        yield f"Those from #{len(fresh) + 1} on had only the search's seeds, and are not compared."
    runs = [run for group in groups for run in group.runs.values()]
    if stops := {run.stopped_by for run in runs if run.stopped_by}:
        steps = [run.final("step") or 0 for run in runs]
        yield (
            f"Runs stopped early, at {', '.join(sorted(stops))}, so they had {min(steps):,.0f} to "
            f"{max(steps):,.0f} steps. To extend them, resume with that changed."
        )
    if crashed := [f"#{group.rank}" for group in groups if group.failed]:
        place = ", and they are ranked after the settings that never failed" if whole else ""
        yield f"Seeds of {', '.join(crashed)} failed: the figures are of the survivors{place}."
    if any(group.cut_off for group in groups):
        yield "Episodes marked as cut off had not ended. Set env.max_episode_steps."


def _was_edited(runs: Sequence[Result]) -> bool:
    """Whether runs of one environment in the same wrappers differ in their code."""
    codes = defaultdict(set)
    for run in runs:
        if run.config and run.code:
            env = run.config.env
            codes[env.id, *map(ids.wrapper_name, env.wrappers)].add(run.code)
    return any(len(each) > 1 for each in codes.values())


def _evaluated_task(group: Group) -> str:
    """Wrappers may shape the reward, which is what another metric is there to judge."""
    env, shaped = group.config.env, group.metric.name == "return"
    return repr(
        (env.kwargs | group.config.eval.kwargs, env.max_episode_steps, shaped and env.wrappers)
    )


def _unlike(groups: Sequence[Group]) -> str | None:
    """Why their returns cannot be compared."""
    if _was_edited([run for group in groups for run in group.runs.values()]):
        return (
            "The environment's code was edited between these runs (code= is its fingerprint), so "
            "they are kept apart, and a higher return may only mean an easier task."
        )
    if len({_evaluated_task(group) for group in groups}) > 1:
        return "These differ in the task itself, so a higher return may only mean an easier task."
    if len({(group.config.eval.seed, group.config.eval.episodes) for group in groups}) > 1:
        return (
            "These were evaluated from other start states (eval.seed, eval.episodes), which may "
            "decide the order. To compare them, give their checkpoints to sac-eval."
        )
    return None


def _comparison(groups: Sequence[Group]) -> str:
    leader, *others = groups
    if leader.score.count == 1:
        doubt = ", and cannot show that #1 is better than the rest" if others else ""
        return f"One seed gives no interval{doubt}. Run more: -m seed=0,1,2,3,4"
    if not others:
        return "There is no other group to compare #1 with."
    p_values = {other.rank: welch_p(leader.score, other.score) for other in others}
    level = 1 - CONFIDENCE
    close = [place for place, p in p_values.items() if p is None or p >= level]
    if not close:
        largest = max(p for p in p_values.values() if p is not None)
        return f"#1 is ahead of every other group (Welch's test, largest p = {largest:.2g})."
    named = ", ".join(
        f"#{place} ({'one seed' if p_values[place] is None else f'p = {p_values[place]:.2f}'})"
        for place in close[:5]
    )
    more = f" and {len(close) - 5} more" if len(close) > 5 else ""
    return f"These seeds cannot separate #1 from {named}{more} by Welch's test. Run more seeds."
