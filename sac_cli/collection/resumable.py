"""A collector that can get back into its episodes. Simulators do not pickle, but they do repeat."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sac_cli.collection.actors import Actor
from sac_cli.collection.collector import Collector, Turn
from sac_cli.envs.adapter import Recording
from sac_cli.envs.checksums import checksum
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.vector import VectorEnv
from sac_cli.state import Observation, State, derived_seed

# Longer episodes are not replayed on resume: saving and resuming would get ever slower.
LONGEST_RECORDING = 100_000


@dataclass
class _EpisodeLog:
    before: bytes = b""  # The environment's snapshots, before the reset and at the save.
    after: bytes | None = None
    actions: bytearray = field(default_factory=bytearray)
    checksums: "array[int]" = field(default_factory=lambda: array("I"))


class ResumableCollector(Collector):
    def __init__(self, envs: VectorEnv, spaces: Spaces, seed: int) -> None:
        """Every episode is seeded, so it can be repeated without the episodes before it."""
        super().__init__(envs, spaces.size, lambda copy, n: derived_seed(seed, "episodes", copy, n))
        self._action_size = spaces.action.size
        self._logs = [_EpisodeLog() for _ in range(envs.copies)]

    def _began(self, copy: int, snapshot: bytes, first: Observation) -> None:
        super()._began(copy, snapshot, first)
        self._logs[copy] = _EpisodeLog(snapshot, checksums=array("I", [checksum(first)]))

    def step(self, actor: Actor, meanwhile: Callable[[], None] | None = None) -> Turn:
        turn = super().step(actor, meanwhile)
        for copy, (observation, reward, terminated, *_) in enumerate(turn.outcomes):
            log = self._logs[copy]
            log.after = None
            if len(log.checksums) <= LONGEST_RECORDING + 1:
                log.actions += turn.actions[copy].tobytes()
                log.checksums.append(checksum(observation, reward, terminated))
        return turn

    def take_snapshots(self) -> None:
        """Before a save, unless the environment has failed or hangs."""
        snapshots = self._envs.call("snapshot", dict.fromkeys(range(len(self._logs)), ()))
        for log, snapshot in zip(self._logs, snapshots, strict=True):
            log.after = snapshot

    def bring_to_rest(self) -> None:
        """Reset any copy that is left within an episode. No step may follow."""
        busy = [copy for copy in range(len(self._logs)) if copy not in self.ended]
        self._envs.call("warm_up", {copy: (self._seed_of(copy, 0),) for copy in busy})

    def too_long_to_replay(self) -> int:
        """How many of the saved episodes have more steps than a save records."""
        return sum(len(log.checksums) > LONGEST_RECORDING + 1 for log in self._logs)

    def return_to_saved_episodes(self) -> list[int]:
        """Returns the copies that did not get back there. Each of those begins a new episode."""
        logs = {copy: log for copy, log in enumerate(self._logs) if self._numbers[copy] >= 0}
        recordings = {
            copy: (self._recording(copy),)
            for copy, log in logs.items()
            if 0 < len(log.checksums) <= LONGEST_RECORDING + 1
        }
        for copy, reached in zip(recordings, self._envs.call("replay", recordings), strict=True):
            if reached is not None:
                self._observations[copy] = reached
                del logs[copy]
        self._envs.call("restore", {copy: (log.after or log.before,) for copy, log in logs.items()})
        for copy, log in logs.items():
            self._logs[copy] = _EpisodeLog(log.before, log.after)
        self.ended = sorted({*self.ended, *logs})
        return list(logs)

    def _recording(self, copy: int) -> Recording:
        log, seed = self._logs[copy], self._seed_of(copy, self._numbers[copy])
        actions = np.frombuffer(bytes(log.actions), np.float32).reshape(-1, self._action_size)
        checksums = np.array(log.checksums, np.uint32)
        return Recording(seed, actions, checksums, copy in self.ended, log.before, log.after)

    def state(self) -> State:
        return {
            str(copy): {
                "number": self._numbers[copy],
                "ended": copy in self.ended,
                "actions": np.frombuffer(bytes(log.actions), np.float32),
                "checksums": np.array(log.checksums, np.uint32),
                "before": np.frombuffer(log.before, np.uint8),
                "after": None if log.after is None else np.frombuffer(log.after, np.uint8),
            }
            for copy, log in enumerate(self._logs)
        }

    def load_state(self, state: State) -> None:
        for key, saved in state.items():
            copy, after = int(key), saved["after"]
            self._numbers[copy] = saved["number"]
            self._logs[copy] = _EpisodeLog(
                saved["before"].tobytes(),
                None if after is None else after.tobytes(),
                bytearray(saved["actions"].tobytes()),
                array("I", saved["checksums"].tolist()),
            )
            if not saved["ended"]:
                self.ended.remove(copy)
