"""Hindsight relabelling (Andrychowicz et al. 2017, arXiv:1707.01495), as two transforms.

Four transitions in five get, as their goal, one that their own episode reached later. `relabel`
works out the rewards and the ends that they would then have had, and once the observations are
fetched, `substitute` writes the goal into them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent.layout import Layout
from sac_cli.envs.adapter import Outcome
from sac_cli.envs.goals import GoalInterface, Infos
from sac_cli.jit.plan import bound
from sac_cli.random_blocks import RandomBlocks
from sac_cli.replay.buffer import ReplayBuffer
from sac_cli.replay.observations import reached_by
from sac_cli.replay.sampler import Rows, Sample
from sac_cli.state import Array, Observation, State

RELABELLED_SHARE = 0.8

Flags = NDArray[np.bool_]
Judge = Callable[[Observation, Observation, Infos], tuple[NDArray[np.float64], Flags]]


class EndsOnSuccess:
    """Learns from real steps whether a reward so high ends an episode, which nothing else tells.

    It does if it has, and no step that went on has earned as much.
    """

    def __init__(self) -> None:
        self._best_that_went_on = -math.inf
        self._ending: list[float] = []  # The rewards above that, in order.

    @property
    def least_reward(self) -> float:
        return self._ending[0] if self._ending else math.inf

    def add(self, reward: float, terminated: bool, success: bool | None) -> None:
        reward = float(np.float32(reward))
        if reward <= self._best_that_went_on:
            return
        if not terminated:
            self._best_that_went_on = reward
            self._ending = [each for each in self._ending if each > reward]
        elif success is not False:
            self._ending = sorted({*self._ending, reward})[:100]

    def state(self) -> State:
        return {"went_on": np.array([self._best_that_went_on]), "ending": self._ending}

    def load_state(self, state: State) -> None:
        self._best_that_went_on, self._ending = float(state["went_on"][0]), state["ending"]


@dataclass(frozen=True)
class Relabelling:
    """What is known of the environment's goals."""

    interface: GoalInterface
    judge: Judge
    ending: EndsOnSuccess = field(default_factory=EndsOnSuccess)

    def watch(self, observations: Observation, outcomes: Sequence[Outcome]) -> None:
        for _, _, terminated, _, episode, goal in outcomes:
            assert goal is not None
            self.ending.add(goal.reward, terminated, episode.success if episode else None)

    def with_goals_reached(
        self, observations: Observation, outcomes: Sequence[Outcome]
    ) -> tuple[Observation, list[Outcome]]:
        """A turn, followed by its twin in which each step reaches its goal and ends there.

        The running statistics see both. Else a real goal that never varies, or is never reached,
        would give units in which relabelled ones are out of range.
        """
        twins, ends = observations.copy(), []
        for twin, outcome in zip(twins, outcomes, strict=True):
            assert outcome.goal is not None
            twin[self.interface.desired] = outcome.observation[self.interface.achieved]
            reward = outcome.reward - outcome.goal.reward + outcome.goal.reward_if_reached
            ends.append(outcome._replace(reward=reward, terminated=True))
        return np.vstack([observations, twins]), [*outcomes, *ends]


def achieved_column(buffer: ReplayBuffer, entries: slice) -> tuple[NDArray[Any], NDArray[Any], int]:
    """The rows and the final observations that hold the achieved goal, and where it begins."""
    column = next(each for each in buffer.observations if each.entries.stop > entries.start)
    return column.rows, column.final, entries.start - column.entries.start


class Hindsight:
    def __init__(
        self,
        buffer: ReplayBuffer,
        sample: Sample,
        relabelling: Relabelling,
        draws: RandomBlocks,
        gamma: float,
        n_step: int,
        layout: Layout,
    ) -> None:
        """`draws` has a number for each transition of the sample."""
        assert buffer.goals is not None
        self._buffer, self._sample, self._relabelling = buffer, sample, relabelling
        self._draws, self._infos, interface = draws, buffer.goals.info, relabelling.interface
        count = round(RELABELLED_SHARE * len(sample.first))
        width, most = interface.achieved.stop - interface.achieved.start, count * n_step
        self._drawn, self._goals = np.zeros(count), np.zeros((count, width))
        # The steps of all relabelled transitions, one after another, and where each one's begin.
        self._steps, self._starts = np.zeros(most, np.intp), np.zeros(count + 1, np.intp)
        self._achieved, self._desired = np.zeros((2, most, width))
        self._rewards, self._ends = np.zeros(most), np.zeros(most, bool)
        self._count, self._least = np.zeros(1, np.intp), np.zeros(1, np.float32)
        self._bind()
        batch, goals = sample.batch, buffer.goals
        real = buffer.reward, buffer.terminated, goals.reward, goals.ended, self._least
        new = self._steps, self._starts, self._rewards, self._ends
        self._sum = bound(_sum, *real, *new, gamma, sample.last, batch.reward, batch.discount)
        columns = (layout.column(interface.desired.start, age) for age in range(layout.history))
        places = np.array([column for column in columns if column is not None], np.intp)
        place = places, buffer.origin[interface.desired]
        self.substitute = bound(
            _substitute, self._goals, *place, batch.observation, batch.next_observation
        )

    def _bind(self) -> None:
        buffer, entries = self._buffer, self._relabelling.interface.achieved
        self._columns = buffer.observations
        stored = *achieved_column(buffer, entries), buffer.origin[entries]
        ring = buffer.terminated, buffer.truncated, buffer.episode, self._count
        chosen = self._sample.first, self._sample.last, self._drawn
        into = self._goals, self._steps, self._starts, self._achieved, self._desired
        self._choose = bound(_choose, *stored, *ring, *chosen, *into)

    def relabel(self) -> None:
        if self._columns is not self._buffer.observations:  # The final observations have moved.
            self._bind()
        self._drawn[:], self._count[0] = self._draws.next()[: len(self._drawn)], self._buffer.count
        self._choose()
        n = self._starts[-1]
        infos = self._infos[self._steps[:n]]
        self._rewards[:n], self._ends[:n] = self._relabelling.judge(
            self._achieved[:n], self._desired[:n], infos
        )
        self._least[0] = self._relabelling.ending.least_reward
        self._sum()


def _turns_left(episode: NDArray[np.int32], row: int, copies: int, stored: int) -> int:
    """In the row's episode, of the `stored` turns that follow it. A copy's episodes count up."""
    inside, outside = 0, 64
    while outside <= stored and episode[(row + outside * copies) % len(episode)] == episode[row]:
        inside, outside = outside, 2 * outside
    outside = min(outside, stored + 1)
    while outside - inside > 1:
        middle = (inside + outside) // 2
        same = episode[(row + middle * copies) % len(episode)] == episode[row]
        inside, outside = (middle, outside) if same else (inside, middle)
    return inside


def _choose(
    rows: NDArray[Any],
    final: NDArray[Any],
    offset: int,
    origin: Observation,
    terminated: Flags,
    truncated: Flags,
    episode: NDArray[np.int32],
    count: Rows,
    first: Rows,
    last: Rows,
    drawn: Observation,
    goals: Observation,
    steps: Rows,
    starts: Rows,
    achieved: Observation,
    desired: Observation,
) -> None:
    copies, size, n = len(final), len(rows), 0
    for i in range(len(goals)):
        row = first[i]
        left = _turns_left(episode, row, copies, (count[0] - 1 - row) % size // copies)
        later = (row + int(drawn[i] * (left + 1)) * copies) % size
        reached = reached_by(later, rows, final, terminated, truncated, episode)
        for j in range(goals.shape[1]):
            goals[i, j] = reached[offset + j] + origin[j]
        for _ in range((last[i] - row) % size // copies + 1):
            reached = reached_by(row, rows, final, terminated, truncated, episode)
            for j in range(goals.shape[1]):
                achieved[n, j], desired[n, j] = reached[offset + j] + origin[j], goals[i, j]
            steps[n], n, row = row, n + 1, (row + copies) % size
        starts[i + 1] = n


def _sum(
    real_reward: Array,
    terminated: Flags,
    real_goal_reward: Array,
    ended_by_real_goal: Flags,
    least_that_ends: Array,
    steps: Rows,
    starts: Rows,
    goal_reward: Observation,
    ends: Flags,
    gamma: float,
    last: Rows,
    reward: Array,
    discount: Array,
) -> None:
    for i in range(len(starts) - 1):
        reward[i], discount[i] = 0, 1
        for n in range(starts[i], starts[i + 1]):
            last[i] = row = steps[n]
            reward[i] += discount[i] * (real_reward[row] - real_goal_reward[row] + goal_reward[n])
            discount[i] *= gamma
            succeeded = ended_by_real_goal[row] or real_goal_reward[row] >= least_that_ends[0]
            crashed = terminated[row] and not succeeded
            if crashed or ends[n] or np.float32(goal_reward[n]) >= least_that_ends[0]:
                discount[i] = 0
                break


def _substitute(
    goals: Observation, places: Rows, origin: Observation, observation: Array, following: Array
) -> None:
    for i in range(len(goals)):
        for place in places:  # One for each step of a history.
            for j in range(goals.shape[1]):
                observation[i, place + j] = following[i, place + j] = goals[i, j] - origin[j]
