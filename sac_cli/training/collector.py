"""Stepping the copies of the environment, and storing what happens."""

from array import array

import numpy as np

from sac_cli.config import Config
from sac_cli.envs.adapter import Episode, Outcome, Recording, checksum
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.vector import VectorEnv
from sac_cli.errors import DivergenceError
from sac_cli.learners.contract import Learner
from sac_cli.state import Array, Observation, State, all_finite, derived_seed
from sac_cli.training.exploration import Exploration
from sac_cli.training.normaliser import Normaliser
from sac_cli.training.replay import Replay

# Longer episodes are not replayed on resume: saving and resuming would get ever slower.
LONGEST_RECORDING = 100_000


class _EpisodeLog:
    """One copy's latest episode. Simulators do not pickle, but they do repeat."""

    def __init__(self, number: int, before: bytes = b"", first: Observation | None = None) -> None:
        self.number, self.before, self.ended = number, before, first is None
        self.after: bytes | None = None
        self.actions = bytearray()
        self.checksums = array("I", [] if first is None else [checksum(first)])

    def add(self, action: Array, outcome: Outcome) -> None:
        self.ended, self.after = outcome.episode is not None, None
        if len(self.checksums) <= LONGEST_RECORDING + 1:
            self.actions += action.tobytes()
            self.checksums.append(checksum(outcome.observation, outcome.reward))

    def recording(self, seed: int, action_size: int) -> Recording:
        actions = np.frombuffer(bytes(self.actions), np.float32).reshape(-1, action_size)
        checksums = np.array(self.checksums, np.uint32)
        return Recording(seed, actions, checksums, self.ended, self.before, self.after)

    def state(self) -> State:
        return {
            "number": self.number,
            "ended": self.ended,
            "actions": np.frombuffer(bytes(self.actions), np.float32),
            "checksums": np.array(self.checksums, np.uint32),
            "before": np.frombuffer(self.before, np.uint8),
            "after": None if self.after is None else np.frombuffer(self.after, np.uint8),
        }

    def load_state(self, state: State) -> None:
        self.number, self.ended = state["number"], state["ended"]
        self.actions = bytearray(state["actions"].tobytes())
        self.checksums = array("I", state["checksums"].tolist())
        self.before = state["before"].tobytes()
        self.after = None if state["after"] is None else state["after"].tobytes()


class Collector:
    """A step that raises leaves the state as it was, so the run can still be saved.

    An episode begins only with its first step, so that an evaluation can come between two.
    """

    def __init__(
        self,
        config: Config,
        envs: VectorEnv,
        spaces: Spaces,
        replay: Replay,
        normaliser: Normaliser,
    ) -> None:
        self._config, self._envs, self._replay = config, envs, replay
        self._normaliser, self._action_size = normaliser, spaces.action.size
        copies = config.env.num
        self._exploration = Exploration(
            config.seed, (copies, spaces.action.size), config.noise_correlation
        )
        self._logs = [_EpisodeLog(-1) for _ in range(copies)]
        self._ended = list(range(copies))
        self._observations = np.zeros((copies, spaces.observation.size))

    @property
    def between_episodes(self) -> bool:
        return len(self._ended) == len(self._logs)

    def return_to_saved_episodes(self) -> int:
        """Returns how many copies did not get back there. Each of those begins a new episode."""
        logs = {copy: log for copy, log in enumerate(self._logs) if log.number >= 0}
        recordings = {
            copy: (log.recording(self._seed(copy, log.number), self._action_size),)
            for copy, log in logs.items()
            if 0 < len(log.checksums) <= LONGEST_RECORDING + 1
        }
        reached = dict(zip(recordings, self._envs.call("replay", recordings), strict=True))
        lost = {copy: log for copy, log in logs.items() if reached.get(copy) is None}
        self._envs.call("restore", {c: (log.after or log.before,) for c, log in lost.items()})
        for copy, log in logs.items():
            if copy in lost:
                log.ended, log.checksums = True, array("I")
            else:
                self._observations[copy] = reached[copy]
        self._ended = [copy for copy, log in enumerate(self._logs) if log.ended]
        return len(lost)

    def step(self, learner: Learner) -> list[Episode]:
        """One transition from each copy. Returns the episodes that ended."""
        if self._ended:
            self._begin_episodes()
        observations = self._normaliser.stored(self._observations)
        # Random actions would take a trained policy to states that it never meets.
        if self._replay.count < self._config.warmup_steps and self._config.init is None:
            actions = self._exploration.uniform()
        else:
            seen = self._normaliser.observations(observations)
            actions = learner.act(seen, self._exploration.noise)
            if not all_finite(actions):
                raise DivergenceError("The policy's action is not finite.")
        copies = range(len(actions))
        outcomes = self._envs.call("step", {copy: (actions[copy],) for copy in copies})

        reached, rewards, terminated, _, episodes = zip(*outcomes, strict=True)
        self._normaliser.add(self._observations, rewards, terminated)
        self._observations = np.array(reached)
        following = self._normaliser.stored(self._observations)
        self._replay.add(observations, actions, rewards, terminated, following)
        for copy in copies:
            self._logs[copy].add(actions[copy], outcomes[copy])
        self._ended = [copy for copy in copies if episodes[copy]]
        self._exploration.advance(self._ended)
        return [episodes[copy] for copy in self._ended]

    def _begin_episodes(self) -> None:
        numbers = {copy: self._logs[copy].number + 1 for copy in self._ended}
        seeds = {copy: (self._seed(copy, number),) for copy, number in numbers.items()}
        for copy, (before, first) in zip(seeds, self._envs.call("begin", seeds), strict=True):
            self._logs[copy] = _EpisodeLog(numbers[copy], before, first)
            self._observations[copy] = first
        self._ended = []

    def take_snapshots(self) -> None:
        """Before a save, unless the environment has failed or hangs."""
        snapshots = self._envs.call("snapshot", dict.fromkeys(range(len(self._logs)), ()))
        for log, snapshot in zip(self._logs, snapshots, strict=True):
            log.after = snapshot

    def state(self) -> State:
        episodes = {str(copy): log.state() for copy, log in enumerate(self._logs)}
        return {"exploration": self._exploration.state(), "episodes": episodes}

    def load_state(self, state: State) -> None:
        self._exploration.load_state(state["exploration"])
        for copy, episode in state.get("episodes", {}).items():
            self._logs[int(copy)].load_state(episode)

    def _seed(self, copy: int, episode: int) -> int:
        """Every episode is seeded, so it can be repeated without the episodes before it."""
        return derived_seed(self._config.seed, "episodes", copy, episode)
