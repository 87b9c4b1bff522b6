"""How large a reward may be and still count as one of the task's usual ones."""

from sac_cli.envs.adapter import Outcome
from sac_cli.state import State

_TIMES_THE_USUAL = 30
# The size at a step settles where these cancel, which is where one reward in twenty exceeds it.
_RISES, _FALLS = 2**0.095, 2**-0.005


class UsualRewards:
    """Two running quantiles, each of which one reward can move only a little."""

    def __init__(self, copies: int) -> None:
        self._at_a_step = 0.0  # The 95th percentile of the sizes that are not 0.
        self._in_an_episode = 0.0  # The median of an episode's largest, such as a terminal cost.
        self._largest_now = [0.0] * copies  # In each copy's episode.

    @property
    def limit(self) -> float:
        return max(_TIMES_THE_USUAL * self._at_a_step, self._in_an_episode)

    def add(self, copy: int, outcome: Outcome) -> None:
        if size := abs(outcome.reward):
            factor = _RISES if size > self._at_a_step else _FALLS
            self._at_a_step = factor * self._at_a_step or size
            self._largest_now[copy] = max(self._largest_now[copy], size)
        if outcome.terminated or outcome.truncated:
            is_exceeded = self._largest_now[copy] > self.limit
            self._in_an_episode = self.limit * (2 if is_exceeded else 0.5)
            self._largest_now[copy] = 0.0

    def state(self) -> State:
        return {"sizes": [self._at_a_step, self._in_an_episode], "now": list(self._largest_now)}

    def load_state(self, state: State) -> None:
        if state:  # A save of format 3 or earlier has none.
            (self._at_a_step, self._in_an_episode), self._largest_now = state["sizes"], state["now"]
