"""Stepping the copies of the environment, and storing what happens."""

from array import array

import numpy as np

from sac_cli.config import Config
from sac_cli.envs.adapter import Episode, Recording, checksum
from sac_cli.envs.copies import Copies
from sac_cli.errors import DivergenceError
from sac_cli.learners.contract import Learner
from sac_cli.state import Array, State, all_finite, derived_seed
from sac_cli.training.exploration import Exploration
from sac_cli.training.normaliser import Normaliser
from sac_cli.training.replay import Replay

# Longer episodes are not replayed on resume: saving and resuming would get ever slower.
LONGEST_RECORDING = 100_000


class _Recorder:
    """The episode in progress in one copy. Simulators do not pickle, but they do repeat."""

    def __init__(self, number: int, observation: Array) -> None:
        self.number = number
        self.actions = bytearray()
        self.checksums = array("I", [checksum(observation)])

    def add(self, action: Array, observation: Array, reward: float) -> None:
        if len(self.checksums) <= LONGEST_RECORDING + 1:
            self.actions += action.tobytes()
            self.checksums.append(checksum(observation, reward))


class Collector:
    """A step that raises leaves the state as it was, so the run can still be saved."""

    def __init__(
        self, config: Config, copies: Copies, replay: Replay, normaliser: Normaliser
    ) -> None:
        self._config, self._copies, self._replay = config, copies, replay
        self._normaliser = normaliser
        shape = (copies.count, copies.spaces.action.size)
        self._exploration = Exploration(config.seed, shape, config.noise_correlation)
        self._saved: State = {}
        self._recorders: list[_Recorder] = []

    def start(self) -> int:
        """Begin, or go back into the saved episodes. Returns how many had to begin anew."""
        copies = range(self._copies.count)
        saved = [self._saved.get(str(copy)) for copy in copies]
        numbers = [0 if episode is None else episode["number"] + 1 for episode in saved]
        seeds = [self._seed(copy, numbers[copy]) for copy in copies]
        recordings = [self._recording(copy, saved[copy]) for copy in copies]
        self._observations, replayed = self._copies.start(seeds, recordings)
        self._recorders = [_Recorder(numbers[copy], self._observations[copy]) for copy in copies]
        for recorder, recording, held in zip(self._recorders, recordings, replayed, strict=True):
            if held and recording is not None:
                recorder.number -= 1
                recorder.actions = bytearray(recording.actions.tobytes())
                recorder.checksums = array("I", recording.checksums.tolist())
        return replayed.count(False) if self._saved else 0

    def step(self, learner: Learner) -> list[Episode]:
        """One transition from each copy. Returns the episodes that ended."""
        # Random actions would take a trained policy to states that it never meets.
        if self._replay.count < self._config.warmup_steps and self._config.init is None:
            actions = self._exploration.uniform()
        else:
            seen = self._normaliser.observations(self._observations)
            actions = learner.act(seen, self._exploration.noise)
            if not all_finite(actions):
                raise DivergenceError("The policy's action is not finite.")
        reached, rewards, terminated, ended = self._copies.step(actions)
        observations = reached
        if ended:
            seeds = {copy: self._seed(copy, self._recorders[copy].number + 1) for copy in ended}
            observations = self._copies.reset(seeds)

        self._replay.add(self._observations, actions, rewards, terminated, reached)
        self._normaliser.add(self._observations, rewards, terminated)
        for copy, recorder in enumerate(self._recorders):
            if copy in ended:
                self._recorders[copy] = _Recorder(recorder.number + 1, observations[copy])
            else:
                recorder.add(actions[copy], observations[copy], rewards[copy])
        self._observations = observations
        self._exploration.advance(list(ended))
        return list(ended.values())

    def state(self) -> State:
        episodes = {
            str(copy): {
                "number": recorder.number,
                "actions": np.frombuffer(bytes(recorder.actions), np.float32),
                "checksums": np.array(recorder.checksums, np.uint32),
            }
            for copy, recorder in enumerate(self._recorders)
        }
        return {"exploration": self._exploration.state(), "episodes": episodes or self._saved}

    def load_state(self, state: State) -> None:
        self._exploration.load_state(state["exploration"])
        self._saved = state.get("episodes", {})

    def _seed(self, copy: int, episode: int) -> int:
        """Every episode is seeded, so it can be repeated without the episodes before it."""
        return derived_seed(self._config.seed, "episodes", copy, episode)

    def _recording(self, copy: int, saved: State | None) -> Recording | None:
        if saved is None or len(saved["checksums"]) > LONGEST_RECORDING + 1:
            return None
        actions = saved["actions"].reshape(-1, self._copies.spaces.action.size)
        return Recording(self._seed(copy, saved["number"]), actions, saved["checksums"])
