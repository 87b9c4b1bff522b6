"""Grouping runs by their settings, and ranking the groups within each environment."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from sac_cli.config import Config
from sac_cli.config.schema import Settings
from sac_cli.reports.labels import (
    differences,
    label,
    repeat_command,
    typed_form,
    without_algorithm_defaults,
)
from sac_cli.reports.results import Result
from sac_cli.reports.statistics import CONFIDENCE, Score, score, welch_p
from sac_cli.storage.home import without_home

# Apart from the seed, these leave what is learned as it is.
_BESIDE_THE_POINT = ("seed", "threads", "env.subprocesses", "eval.every", "log.every", "save.every")


@dataclass
class Group:
    config: Config
    runs: dict[int, Result]  # By seed.
    score: Score
    settings: Settings  # Those in which the groups of the whole ranking differ.
    failed: list[int]  # The seeds that crashed, and so are in no figure.
    label: str = ""  # Those in which the groups of its environment differ.
    rank: int = 0

    @property
    def seeds(self) -> list[int]:
        return sorted(self.runs)

    @property
    def cut_off(self) -> bool:
        return any(run.cut_off for run in self.runs.values())

    @property
    def command(self) -> str:
        """To be passed on, so with the home directory of whoever runs it."""
        kwargs = without_home(self.config.env.kwargs, "${oc.env:HOME}")
        config = replace(self.config, env=replace(self.config.env, kwargs=kwargs))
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

    @property
    def groups(self) -> list[Group]:
        return [group for leaderboard in self.leaderboards for group in leaderboard.groups]

    @property
    def results(self) -> list[Result]:
        return [run for group in self.groups for run in group.runs.values()] + self.left_out


def rank(results: Sequence[Result]) -> Ranking:
    members: dict[tuple[str, str | None, str | None], dict[int, Result]] = {}
    configs: dict[str, Config] = {}
    failures: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
    left_out = []
    for result in results:
        if result.config is None:
            left_out.append(result)
            continue
        key, seed = repr(sorted(_compared(result.config).items())), result.config.seed
        if result.final_return is None:
            left_out.append(result)
            if result.status == "failed":
                failures[key].append((seed, result.code))
                configs.setdefault(key, result.config)
            continue
        configs.setdefault(key, result.config)
        runs = members.setdefault((key, result.code, result.demos), {})
        if (first := runs.setdefault(seed, result)) is not result:
            cause = f"It has the settings and the seed of {first.path}, so it is no new evidence."
            left_out.append(replace(result, status="repeated", cause=cause))

    by_env = defaultdict(list)
    # Settings that failed on every seed get no group, but the others are told apart from them too.
    wiped_out = [configs[key] for key in failures.keys() - {key for key, *_ in members}]
    survived = [
        _compared(configs[key]) | ({"code": code} if code else {}) for key, code, _ in members
    ]
    datasets = Counter(
        path for path, _ in {(configs[key].demos, demos) for key, _, demos in members}
    )
    for settings, (*_, demos) in zip(survived, members, strict=True):
        if datasets[settings["demos"]] > 1:  # Another was recorded in its place.
            settings["demos"] += f"#{demos}"
    differing = differences(survived)
    for ((key, code, _), runs), settings in zip(members.items(), differing, strict=True):
        returns = [run.final_return for run in runs.values() if run.final_return is not None]
        failed = {seed for seed, theirs in failures[key] if theirs in (None, code)} - runs.keys()
        group = Group(configs[key], runs, score(returns), settings, sorted(failed))
        by_env[group.config.env.id].append(group)
    return Ranking(
        [_leaderboard(env_id, by_env[env_id], wiped_out) for env_id in sorted(by_env)], left_out
    )


def _compared(config: Config) -> Settings:
    settings = typed_form(config.settings())
    return {key: value for key, value in settings.items() if key not in _BESIDE_THE_POINT}


def _leaderboard(env_id: str, groups: list[Group], wiped_out: list[Config]) -> Leaderboard:
    groups.sort(key=lambda group: (bool(group.failed), -group.score.mean))
    configs = [group.config for group in groups]
    differing = without_algorithm_defaults(
        differences([group.settings for group in groups]), configs
    )
    rivals = [_compared(config) for config in wiped_out if config.env.id == env_id]
    for place, (group, settings) in enumerate(zip(groups, differing, strict=True), start=1):
        settings = settings or differences([_compared(group.config), *rivals])[0]
        group.rank, group.label = place, label(settings or {"algo": group.config.algo})
    return Leaderboard(
        label({"env": env_id}).removeprefix("env="), groups, " ".join(_verdict(groups))
    )


def _verdict(groups: Sequence[Group]) -> Iterator[str]:
    whole = [group for group in groups if not group.failed]
    yield _unlike(groups) or _comparison(whole or groups)
    if crashed := [f"#{group.rank}" for group in groups if group.failed]:
        place = ", and they are ranked after the settings that never failed" if whole else ""
        yield f"Seeds of {', '.join(crashed)} failed: the figures are of the survivors{place}."
    if any(group.cut_off for group in groups):
        yield "Episodes marked as cut off had not ended. Set env.max_episode_steps."


def _unlike(groups: Sequence[Group]) -> str | None:
    """Why their returns cannot be compared."""
    if len({run.code for group in groups for run in group.runs.values()} - {None}) > 1:
        return (
            "The environment's code was edited between these runs (code= is its fingerprint), so "
            "they are kept apart, and a higher return may only mean an easier task."
        )
    if len({(repr(g.config.env.kwargs), g.config.env.max_episode_steps) for g in groups}) > 1:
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
