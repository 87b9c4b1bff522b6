"""The N copies of the environment that a run collects from, behind Gymnasium's vector API."""

import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import psutil
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from sac_cli.config import EnvConfig
from sac_cli.envs.adapter import Adapter, Episode, Recording
from sac_cli.envs.make import EnvFunction
from sac_cli.errors import EnvError
from sac_cli.state import Array

T = TypeVar("T")

# What a terminal, `kill`, a closed connection and Slurm send to stop a run.
STOP_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2")
    if hasattr(signal, name)
)


class Step(NamedTuple):
    observations: Array  # After an ending these are still the old episode's.
    rewards: Sequence[float]
    terminated: Sequence[bool]
    ended: dict[int, Episode]  # By copy. These must be reset before the next step.


class Copies:
    """Nothing resets by itself here, so no transition can span a reset."""

    def __init__(self, config: EnvConfig, first: Adapter, function: EnvFunction | None) -> None:
        """Takes over `first`, so that a run with one copy never makes a second instance."""
        self.count = config.num
        self.spaces, self._first = first.spaces, first
        self._vector: SyncVectorEnv | AsyncVectorEnv
        self._in_subprocesses = config.num > 1 and config.subprocesses
        if not self._in_subprocesses:
            others = [partial(Adapter, config, function)] * (config.num - 1)
            self._vector = SyncVectorEnv(
                [lambda: first, *others], autoreset_mode=AutoresetMode.DISABLED
            )
            return
        first.close()
        makers = [partial(_in_worker, config, function, os.getpid())] * config.num
        earlier = set(multiprocessing.active_children())
        try:
            # Not daemons, since those may not start processes, as some simulators do.
            self._vector = self._call(
                AsyncVectorEnv, makers, daemon=False, autoreset_mode=AutoresetMode.DISABLED
            )
        except BaseException:
            for process in set(multiprocessing.active_children()) - earlier:
                process.kill()
                process.join()
            raise

    def start(
        self, seeds: list[int], recordings: Sequence[Recording | None]
    ) -> tuple[Array, list[bool]]:
        """Put each copy back into its recorded episode, or else into a new one from its seed.

        Returns the observations, and for each copy whether the recording held.
        """
        self._call(self._vector.set_attr, "recording", list(recordings))
        observations, info = self._call(self._vector.reset, seed=list(seeds))
        return observations, list(info.get("replayed", [False] * self.count))

    def step(self, actions: Array) -> Step:
        if self.count == 1:  # Batching one result would cost more than most simulators' step.
            observation, reward, stopped, _, ending = self._first.step(actions[0])
            return Step(
                observation[None], (reward,), (stopped,), {0: ending["episode"]} if ending else {}
            )
        observations, rewards, terminated, _, info = self._call(self._vector.step, actions)
        ended = {i: e for i, e in enumerate(info["episode"]) if e is not None} if info else {}
        return Step(observations, rewards.tolist(), terminated.tolist(), ended)

    def reset(self, seeds: dict[int, int]) -> Array:
        """Begin a new episode in some of the copies, and return every copy's observation."""
        copies = range(self.count)
        observations: Array = self._call(
            self._vector.reset,
            seed=[seeds.get(copy) for copy in copies],
            options={"reset_mask": np.array([copy in seeds for copy in copies])},
        )[0]
        return observations

    def close(self) -> None:
        if isinstance(self._vector, SyncVectorEnv):
            self._vector.close()
            return
        # Let the workers close their environments, but do not wait long for one that is stuck.
        for pipe in filter(None, self._vector.parent_pipes):
            with suppress(OSError):
                pipe.send(("close", None))
        for process in self._vector.processes:
            process.join(timeout=5)
            process.kill()
            process.join()
        self._vector.closed = True

    def _call(self, method: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        if not self._in_subprocesses:
            return method(*args, **kwargs)
        try:
            # Gymnasium announces a worker's exception in three warnings before it raises it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", message=".*ERROR: ")
                return method(*args, **kwargs)
        except (EOFError, ConnectionError):
            raise EnvError(
                "A subprocess of the environment died. To see why, run with env.subprocesses=false."
            ) from None


def _in_worker(config: EnvConfig, function: EnvFunction | None, run_pid: int) -> Adapter:
    if os.getpid() != run_pid:  # Gymnasium also makes one here, to read its spaces.
        for number in STOP_SIGNALS:  # A run that is stopped needs its workers to finish the step.
            signal.signal(number, lambda *_: None)  # SIG_IGN would pass to a simulator's children.
        threading.Thread(target=_end_with, args=(run_pid,), daemon=True).start()
    return Adapter(config, function)


def _end_with(run_pid: int) -> None:
    """Leave no worker behind a run that was killed outright."""
    with suppress(psutil.NoSuchProcess):
        run = psutil.Process(run_pid)
        while run.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
