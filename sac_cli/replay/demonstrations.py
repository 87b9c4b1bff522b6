"""Demonstrations, in a replay buffer of their own, which nothing overwrites."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from sac_cli.envs.adapter import Outcome
from sac_cli.envs.episodes import Episode
from sac_cli.envs.goals import GoalFacts, as_json
from sac_cli.envs.trajectory import Trajectory
from sac_cli.errors import EnvError, UsageError
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.hindsight import Relabelling
from sac_cli.state import Observation, State

# The running statistics see evenly spaced episodes of about so many steps in all.
_STEPS_FOR_STATISTICS = 20_000


def fill(
    buffer: ReplayBuffer,
    episodes: Iterable[Trajectory],
    goals: Relabelling | None,
    count: Callable[[Observation, Sequence[Outcome]], None],
) -> None:
    """Store the episodes, one at a time. `count` is shown steps for the running statistics."""
    spacing = -(-buffer.capacity // _STEPS_FOR_STATISTICS)
    for number, episode in enumerate(episodes):
        if number == 0:
            buffer.choose_origin(*episode.observations[:2])
        facts = _goal_facts(episode, goals) if goals else None
        segment = _segment(episode, facts, buffer.origin)
        buffer.load_segment(buffer.count + len(episode.rewards), segment)
        if number % spacing == 0:
            for observation, outcome in _steps(episode, facts):
                count(observation, [outcome])


def _segment(episode: Trajectory, facts: list[GoalFacts] | None, origin: Observation) -> State:
    stored, last = episode.observations - origin, np.zeros(len(episode.rewards), bool)
    last[-1] = True
    final = stored[-1:] if facts or not episode.terminated else stored[:0]
    segment = {
        "observations": {"0": {"rows": stored[:-1], "final": final, "next": stored[-1:]}},
        "action": episode.actions,
        "reward": episode.rewards,
        "terminated": last & episode.terminated,
        "truncated": last & (not episode.terminated),
    }
    if facts:
        rewards, _, ended, infos = zip(*facts, strict=True)
        info = np.frombuffer(as_json(infos).encode(), np.uint8)
        ended_there = np.array(ended) | last & bool(episode.success)
        segment["goals"] = {"reward": rewards, "ended": ended_there, "info": info}
    return segment


def _steps(
    episode: Trajectory, facts: list[GoalFacts] | None
) -> Iterator[tuple[Observation, Outcome]]:
    for step, reward in enumerate(episode.rewards):
        last = Episode(length=step + 1) if step == len(episode.rewards) - 1 else None
        reached, goal = episode.observations[step + 1], facts[step] if facts else None
        ends = bool(last and episode.terminated)
        outcome = Outcome(reached, float(reward), ends, False, last, goal)
        yield episode.observations[step : step + 1], outcome


def _goal_facts(episode: Trajectory, goals: Relabelling) -> list[GoalFacts]:
    reached, steps = episode.observations[1:], range(len(episode.rewards))
    achieved, desired = reached[:, goals.interface.achieved], reached[:, goals.interface.desired]
    read = {key: rows for key, rows in episode.infos.items() if key in goals.interface.info_keys}
    infos = np.array([{key: rows[step] for key, rows in read.items()} for step in steps], object)
    try:
        rewards, ends = goals.judge(achieved, desired, infos)
        if_reached, _ = goals.judge(achieved, achieved, infos)
    except EnvError as error:
        raise UsageError(
            f"{error}\nThat was for a step of the demonstrations, whose infos hold "
            f"{', '.join(episode.infos) or 'nothing'}. Record them again, or train with her=false."
        ) from None
    if not episode.terminated or len(rewards) > 1:
        goals.ending.add(rewards[: len(rewards) - episode.terminated].max(), False, None)
    goals.ending.add(rewards[-1], episode.terminated, episode.success)
    return list(map(GoalFacts, rewards, if_reached, ends, infos))
