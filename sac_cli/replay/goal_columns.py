"""What the replay buffer keeps of each step beside the usual, if goals are to be relabelled."""

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.adapter import Outcome
from sac_cli.envs.goals import as_json, from_json
from sac_cli.state import State


class GoalColumns:
    def __init__(self, size: int) -> None:
        self.reward = np.zeros(size, np.float32)  # The part of it that `compute_reward` covers.
        self.ended = np.zeros(size, bool)  # Whether the goal is known to have ended the episode.
        self.info = np.full(size, {}, object)

    def put(self, row: int, outcome: Outcome) -> None:
        facts, episode = outcome.goal, outcome.episode
        assert facts is not None
        self.reward[row], self.info[row] = facts.reward, facts.info or _NOTHING
        self.ended[row] = facts.terminated or bool(episode and episode.success)

    def segment(self, rows: NDArray[np.intp]) -> State:
        info = np.frombuffer(as_json(self.info[rows].tolist()).encode(), np.uint8)
        return {"reward": self.reward[rows], "ended": self.ended[rows], "info": info}

    def load_segment(self, rows: NDArray[np.intp], segment: State) -> None:
        self.reward[rows], self.ended[rows] = segment["reward"], segment["ended"]
        self.info[rows] = [info or _NOTHING for info in from_json(segment["info"].tobytes())]


_NOTHING: State = {}  # One for all rows.
