"""Grouping runs by their settings, and ranking the groups within each environment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sac_cli.analysis.results import Result
from sac_cli.analysis.statistics import CONFIDENCE, Score, score, welch_p
from sac_cli.compose.spelling import differences, label, repeat_command, typed_form, unimplied
from sac_cli.config import Config
from sac_cli.config.schema import Settings

# Apart from the seed, these leave what is learned as it is.
_BESIDE_THE_POINT = ("seed", "threads", "env.subprocesses", "eval.every", "log.every", "save.every")


@dataclass
class Group:
    config: Config
    runs: dict[int, Result]  # By seed.
    score: Score
    settings: Settings  # Those in which the groups of the whole ranking differ.
    label: str = ""  # Those in which the groups of its environment differ.
    rank: int = 0

    @property
    def seeds(self) -> list[int]:
        return sorted(self.runs)

    @property
    def command(self) -> str:
        return repeat_command(self.config, self.seeds)

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self.score, name) for name in ("mean", "iqm", "ci_low", "ci_high")}
        return {
            "env": self.config.env.id,
            "rank": self.rank,
            "settings": self.settings,
            "seeds": self.seeds,
            **figures,
            "returns": [self.runs[seed].final_return for seed in self.seeds],
            "command": self.command,
        }


@dataclass(frozen=True)
class Contest:
    """The groups of one environment, best first. Returns of others are not comparable."""

    name: str
    groups: list[Group]
    verdict: str


@dataclass(frozen=True)
class Ranking:
    contests: list[Contest]
    left_out: list[Result]

    @property
    def groups(self) -> list[Group]:
        return [group for contest in self.contests for group in contest.groups]

    @property
    def results(self) -> list[Result]:
        return [run for group in self.groups for run in group.runs.values()] + self.left_out


def rank(results: Sequence[Result]) -> Ranking:
    members: dict[str, tuple[Config, dict[int, Result]]] = {}
    left_out = []
    for result in results:
        if result.config is None or result.final_return is None:
            left_out.append(result)
            continue
        key = repr(sorted(_compared(result.config).items()))
        _, runs = members.setdefault(key, (result.config, {}))
        if (first := runs.setdefault(result.config.seed, result)) is not result:
            cause = f"It has the settings and the seed of {first.path}, so it is no new evidence."
            left_out.append(replace(result, status="repeated", cause=cause))

    by_env = defaultdict(list)
    differing = differences([_compared(config) for config, _ in members.values()])
    for (config, runs), settings in zip(members.values(), differing, strict=True):
        returns = [run.final_return for run in runs.values() if run.final_return is not None]
        by_env[config.env.id].append(Group(config, runs, score(returns), settings))
    return Ranking([_contest(env_id, by_env[env_id]) for env_id in sorted(by_env)], left_out)


def _compared(config: Config) -> Settings:
    settings = typed_form(config.settings())
    return {key: value for key, value in settings.items() if key not in _BESIDE_THE_POINT}


def _contest(env_id: str, groups: list[Group]) -> Contest:
    groups.sort(key=lambda group: -group.score.mean)
    configs = [group.config for group in groups]
    differing = unimplied(differences([group.settings for group in groups]), configs)
    for place, (group, settings) in enumerate(zip(groups, differing, strict=True), start=1):
        group.rank, group.label = place, label(settings or {"algo": group.config.algo})
    return Contest(label({"env": env_id}).removeprefix("env="), groups, _verdict(groups))


def _verdict(groups: Sequence[Group]) -> str:
    leader, *others = groups
    if len({(repr(g.config.env.kwargs), g.config.env.max_episode_steps) for g in groups}) > 1:
        return "These differ in the task itself, so a higher return may only mean an easier task."
    if leader.score.count == 1:
        doubt = ", and cannot show that #1 is better than the rest" if others else ""
        return f"One seed gives no interval{doubt}. Run more: -m seed=0,1,2,3,4"
    if not others:
        return "There is only one group, so there is nothing to compare."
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
