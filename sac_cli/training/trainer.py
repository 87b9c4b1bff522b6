"""Collecting and learning: the part of a run that decides what is learned."""

import math
from fractions import Fraction

from sac_cli.config import Config
from sac_cli.envs.adapter import Episode
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.vector import VectorEnv
from sac_cli.errors import DivergenceError
from sac_cli.learners.contract import Learner, Statistics
from sac_cli.state import State, Stateful, Weights, all_finite
from sac_cli.training.collector import Collector
from sac_cli.training.draws import Draws
from sac_cli.training.metrics import Window
from sac_cli.training.normaliser import Normaliser
from sac_cli.training.replay import Replay


class Trainer:
    def __init__(
        self,
        config: Config,
        envs: VectorEnv,
        spaces: Spaces,
        learner: Learner,
        normaliser: Normaliser,
    ) -> None:
        self.learner, self.spaces, self._normaliser = learner, spaces, normaliser
        self.replay = Replay(config, spaces.observation.size, spaces.action.size)
        self.collector = Collector(config, envs, spaces, self.replay, normaliser)
        self.window = Window(config)
        self.last_update: Statistics | None = None
        self._warmup = config.warmup_steps
        rate = Fraction(config.updates_per_step).limit_denominator(10**9)  # 0.1 means a tenth.
        self._updates_per, self._steps = rate.as_integer_ratio()
        self._noise = Draws(config.seed, "updates", "normal", learner.noise_shape)
        self._parts: dict[str, Stateful] = {
            "learner": learner,
            "replay": self.replay,
            "collector": self.collector,
            "window": self.window,
            "noise": self._noise,
            **normaliser.parts,
        }

    @property
    def step(self) -> int:
        return self.replay.count

    def advance(self) -> list[Episode]:
        """One transition from each copy, and the updates that they earn."""
        episodes = self.collector.step(self.learner)
        self.window.episodes += episodes
        earned = (self.step - self._warmup) * self._updates_per // self._steps
        while self.learner.updates < earned:
            self.learner.update(self._normaliser.batch(self.replay.sample()), self._noise.next())
            self.last_update = update = self.learner.statistics()
            if not math.isfinite(sum(update)):
                name, value = next(i for i in update._asdict().items() if not math.isfinite(i[1]))
                raise DivergenceError(f"{name} is {value}.")
            self.window.add_update(update)
        return episodes

    def weights(self) -> Weights:
        return self.learner.weights() | self._normaliser.weights()

    def sound_weights(self) -> Weights:
        return _sound(self.weights(), "The weight")

    def state(self) -> State:
        """Refuses a broken state, so that it can never replace a sound save."""
        state = {name: part.state() for name, part in self._parts.items()}
        _sound(state["learner"]["weights"] | self._normaliser.weights(), "The weight")
        _sound(state["learner"]["second_moment"], "The squared gradient of")
        return state

    def load_state(self, state: State) -> None:
        for name, part in self._parts.items():
            part.load_state(state[name])


def _sound(weights: Weights, what: str) -> Weights:
    for name, values in weights.items():
        if not all_finite(values):
            raise DivergenceError(f"{what} {name} is not finite.")
    return weights
