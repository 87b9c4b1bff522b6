"""Learning while the simulators step, so that a turn costs the longer of the two."""

from dataclasses import dataclass

from sac_cli.collection.actors import Actor
from sac_cli.collection.collector import Turn
from sac_cli.state import Array, Observation, State
from sac_cli.training.trainer import Trainer


@dataclass
class OverlappingTrainer(Trainer):
    """The updates that a turn earns are made during the next, once its actions have been chosen.

    That order does not depend on who is quicker, so the run still follows from its seed.
    """

    asks_the_simulators: bool = False  # Hindsight does, so then the updates come first.
    _chosen: Array | None = None  # For a turn that failed, since the policy has changed meanwhile.

    def _take_turn(self, actor: Actor) -> Turn:
        def choose_once(observations: Observation) -> Array:
            if self._chosen is None:
                self._chosen = actor(observations)
            if self.asks_the_simulators:
                self.learn(self.owed)
            return self._chosen

        turn = self.collector.step(choose_once, meanwhile=lambda: self.learn(self.owed))
        self._chosen = None
        return turn

    def return_to_saved_episodes(self) -> int:
        if lost := super().return_to_saved_episodes():
            self._chosen = None
        return lost

    def state(self) -> State:
        return super().state() | {"chosen": self._chosen}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._chosen = state.get("chosen")
