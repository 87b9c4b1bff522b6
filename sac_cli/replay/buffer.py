"""The replay buffer: a ring of rows that holds what happened, in typed columns.

A row is an observation, the action taken there, the reward, whether that step ended the episode,
and the episode's number. The copies of the environment take turns, so the observation that a step
led to is one turn further on. Only a time-out's final observation has no row, and is kept by
episode in a second ring. So each observation is stored once. A terminal one has no value to learn,
and is kept only for hindsight, where the episode may have gone on with another goal.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.adapter import Outcome
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.observations import Part
from sac_cli.replay.goal_columns import GoalColumns
from sac_cli.state import Array, Observation, State

_SCALARS = {"reward": np.float32, "terminated": bool, "truncated": bool, "episode": np.int32}


class ObservationColumn(NamedTuple):
    """Neighbouring parts of the observation that have one type, and are neighbours in a batch."""

    entries: slice  # Of the flat observation.
    rows: NDArray[Any]
    final: NDArray[Any]  # By copy, and by episode modulo its length.


def _columns(spaces: Spaces) -> Iterator[tuple[slice, np.dtype[Any]]]:
    def group(part: Part) -> tuple[str, bool, object]:
        return part.dtype, part.critic_only, part if part.kind in ("image", "mask") else None

    start = 0
    for (dtype, *_), parts in groupby(spaces.parts, key=group):
        stop = start + sum(part.size for part in parts)
        if stop > start:
            yield slice(start, stop), np.dtype(dtype)
        start = stop


def bytes_per_row(spaces: Spaces) -> int:
    observation = sum(p.size * np.dtype(p.dtype).itemsize for p in spaces.parts)
    scalars = sum(np.dtype(kind).itemsize for kind in _SCALARS.values())
    return observation + 4 * spaces.action.size + scalars


class ReplayBuffer:
    def __init__(
        self, spaces: Spaces, capacity: int, copies: int, centred: bool = False, goals: bool = False
    ) -> None:
        """`capacity` is in whole turns. If `centred`, float columns are kept relative to `origin`,
        the first observation, since float32 would lose the 1 in 1e9 ± 1."""
        self.capacity, self.copies = capacity, copies
        self.count = 0  # Transitions ever added. Transition t is in row t modulo `size`.
        self.origin = np.zeros(spaces.size)
        self._centred = centred
        # One turn longer, for the newest next observations. Pages are touched only as it fills.
        self.size = size = capacity + copies
        self.observations = []
        for entries, dtype in _columns(spaces):
            width = entries.stop - entries.start
            rows, final = np.zeros((size, width), dtype), np.zeros((copies, 1, width), dtype)
            self.observations.append(ObservationColumn(entries, rows, final))
        self.action = np.zeros((size, spaces.action.size), np.float32)
        self.reward, self.terminated, self.truncated, self.episode = (
            np.zeros(size, kind) for kind in _SCALARS.values()
        )
        self.goals = GoalColumns(size) if goals else None
        self._episodes = [0] * copies  # Those that the next rows belong to.

    @property
    def oldest(self) -> int:
        return max(self.count - self.capacity, 0)

    def choose_origin(self, seen: Observation, reached: Observation) -> None:
        """From the first step's two observations, either of which may be a glitch."""
        smaller = np.where(abs(reached) < abs(seen), reached, seen)
        for entries, rows, _ in self.observations:
            self.origin[entries] = smaller[entries] * (self._centred and rows.dtype.kind == "f")

    def add(self, observations: Observation, actions: Array, outcomes: Sequence[Outcome]) -> None:
        """One transition from each copy."""
        if not self.count:
            self.choose_origin(observations[0], outcomes[0].observation)
        turn = self.count % self.size
        self.count += self.copies
        following = self.count % self.size
        for copy, outcome in enumerate(outcomes):
            row, seen, reached = turn + copy, observations[copy], outcome.observation
            if self._centred:
                seen, reached = seen - self.origin, reached - self.origin
            for entries, rows, _ in self.observations:
                rows[row], rows[following + copy] = seen[entries], reached[entries]
            self.action[row], self.reward[row] = actions[copy], outcome.reward
            self.terminated[row], self.truncated[row] = outcome.terminated, outcome.truncated
            self.episode[row] = self._episodes[copy]
            if self.goals:
                self.goals.put(row, outcome)
        for copy, outcome in enumerate(outcomes):
            if outcome.terminated or outcome.truncated:
                self._end_episode(copy, keep=bool(self.goals) or not outcome.terminated)

    def truncate(self, copy: int) -> None:
        """The copy's episode will not go on after all, so its last step counts as timed out."""
        row = (self.count - self.copies + copy) % self.size
        if self.count and not (self.terminated[row] or self.truncated[row]):
            self.truncated[row] = True
            self._end_episode(copy, keep=True)

    def _end_episode(self, copy: int, keep: bool) -> None:
        episode, following = self._episodes[copy], (self.count + copy) % self.size
        self._episodes[copy] += 1
        if keep:
            self._make_room_for_final_observations(copy)
            for _, rows, final in self.observations:
                final[copy, episode % final.shape[1]] = rows[following]

    def _make_room_for_final_observations(self, copy: int) -> None:
        oldest = self.episode[self.oldest % self.size :][: self.copies]
        needed = self._episodes[copy] - int(oldest[copy])
        if needed <= self.observations[0].final.shape[1]:
            return
        room, columns = needed + needed // 4 + 8, []
        for entries, rows, final in self.observations:
            larger = np.zeros((self.copies, room, rows.shape[1]), rows.dtype)
            for each in range(self.copies):
                live = np.arange(oldest[each], self._episodes[each])
                live = live[final[each].any(axis=1)[live % final.shape[1]]]  # Touch no empty page.
                larger[each, live % room] = final[each, live % final.shape[1]]
            columns.append(ObservationColumn(entries, rows, larger))
        self.observations = columns

    def _with_final_observation(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        terminated, truncated = self.terminated[rows], self.truncated[rows]
        return rows[terminated | truncated if self.goals else truncated & ~terminated]

    def segment(self, start: int, stop: int) -> State:
        """Up to `stop`, from one turn before `start`, which `truncate` may have changed."""
        rows = np.arange(max(start - self.copies, self.oldest), stop) % self.size
        ends = self._with_final_observation(rows)
        following = (stop + np.arange(self.copies)) % self.size
        observations = {
            str(index): {
                "rows": column[rows],
                "final": final[ends % self.copies, self.episode[ends] % final.shape[1]],
                "next": column[following],
            }
            for index, (_, column, final) in enumerate(self.observations)
        }
        names = ("action", "reward", "terminated", "truncated")
        facts = {name: getattr(self, name)[rows] for name in names}
        goals = {"goals": self.goals.segment(rows)} if self.goals else {}
        return {"observations": observations} | facts | goals

    def load_segment(self, stop: int, segment: State) -> None:
        """Segments must come oldest first, and without gaps."""
        start = stop - len(segment["reward"])
        rows, following = np.split(np.arange(start, stop + self.copies) % self.size, [-self.copies])
        first = self.episode[rows[: self.copies]] if start < self.count else self._episodes
        for name in ("action", "reward", "terminated", "truncated"):
            getattr(self, name)[rows] = segment[name]
        if self.goals:
            self.goals.load_segment(rows, segment["goals"])
        ended = segment["terminated"] | segment["truncated"]
        counted = first + ended.reshape(-1, self.copies).cumsum(axis=0)
        self.episode[rows] = counted.ravel() - ended
        self.count, self._episodes = stop, counted[-1].tolist()
        ends = self._with_final_observation(rows)
        for copy in np.unique(ends % self.copies):
            self._make_room_for_final_observations(copy)
        stored = list(segment["observations"].values())
        flat = {kind: np.hstack([column[kind] for column in stored]) for kind in stored[0]}
        for entries, column, final in self.observations:
            column[rows], column[following] = flat["rows"][:, entries], flat["next"][:, entries]
            places = ends % self.copies, self.episode[ends] % final.shape[1]
            final[places] = flat["final"][:, entries]

    def clear(self) -> None:
        self.episode[: self.count] = 0
        self.count, self._episodes = 0, [0] * self.copies

    def state(self) -> State:
        """The transitions themselves are saved as segments."""
        return {"origin": self.origin}

    def load_state(self, state: State) -> None:
        self.origin[:] = state["origin"]
