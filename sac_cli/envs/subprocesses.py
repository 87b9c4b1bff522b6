"""Copies of the environment, each in a process of its own."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_info

from sac_cli.envs.adapter import Adapter, Outcome
from sac_cli.envs.make import Task, portable_spec, register
from sac_cli.errors import EnvError, UsageError
from sac_cli.processes import STOP_SIGNALS, await_end, kill_family
from sac_cli.state import Array

_SECONDS_TO_CLOSE = 4


class SubprocessEnvs:
    def __init__(self, task: Task, seeds: Sequence[int]) -> None:
        self.copies, method = len(seeds), _start_method()
        make: Any = partial(_make, task, portable_spec(task.env.id))
        if method != "fork":
            make = _pickled(make)
        self._pipes: list[Connection] = []
        self._workers: list[multiprocessing.Process] = []
        try:
            for instance in enumerate(seeds, start=task.index):
                self._start(method, make, instance)
            _raising(self._answers(range(len(seeds))))
        except BaseException:
            self.close()
            raise

    def _start(self, method: str, make: Any, instance: tuple[int, int]) -> None:
        context: Any = multiprocessing.get_context(method)
        try:
            ours, theirs = context.Pipe()
            # Not a daemon, since those may not start processes, as some simulators do.
            worker = context.Process(target=_serve, args=(theirs, make, instance, os.getpid()))
            with closing(theirs), _without_the_script(method):
                worker.start()
        except OSError as error:
            raise UsageError(
                f"Only {len(self._workers)} of {self.copies} copies could start: {error.strerror}. "
                "Lower env.num, give env.subprocesses=false, or raise ulimit -n or -u."
            ) from None
        self._pipes.append(ours)
        self._workers.append(worker)

    def start_step(self, actions: Array) -> None:
        with _workers_alive():
            for pipe, action in zip(self._pipes, actions, strict=True):
                pipe.send(action.astype(np.float32).tobytes())

    def finish_step(self) -> list[Outcome]:
        return _raising(self._answers(range(self.copies)))

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        with _workers_alive():
            for copy, given in arguments.items():
                self._pipes[copy].send((method, given))
        return _raising(self._answers(arguments))

    def _answers(self, copies: Iterable[int]) -> list[Any]:
        with _workers_alive():
            return [self._pipes[copy].recv() for copy in copies]

    def close(self) -> None:
        """Let the workers close their environments, but do not wait long for one that is stuck."""
        for pipe in self._pipes:
            with suppress(OSError):
                pipe.send(None)
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        try:
            for worker in self._workers:
                worker.join(max(deadline - time.monotonic(), 0))
        finally:
            for worker, pipe in zip(self._workers, self._pipes, strict=True):
                if worker.pid and worker.is_alive():
                    kill_family(worker.pid)
                worker.join()
                pipe.close()


def _raising(answers: list[Any]) -> list[Any]:
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer
    return answers


@contextmanager
def _workers_alive() -> Iterator[None]:
    try:
        yield
    except (EOFError, ConnectionError):
        raise EnvError(
            "A subprocess of the environment died. To see why, run with env.subprocesses=false."
        ) from None


def _start_method() -> str:
    """The program's own, except that a fork would hang on threads that it does not inherit."""
    method = multiprocessing.get_start_method(allow_none=True)
    method = method or multiprocessing.get_all_start_methods()[0]
    threaded = sys.modules.keys() & {"torch", "jax", "tensorflow"} or any(
        library["user_api"] == "openmp" for library in threadpool_info()
    )
    return "spawn" if method == "fork" and threaded else method


def _pickled(make: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(make))
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"The function that makes the environment cannot be sent to a subprocess: {error}. "
            "Make that object inside the function, or train with env.subprocesses=false."
        ) from None


@contextmanager
def _without_the_script(method: str) -> Iterator[None]:
    """A spawned process would run the user's script again. What it needs of it is sent by value."""
    script = sys.modules["__main__"]
    if method != "fork":
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _make(task: Task, spec: Any, index: int, seed: int) -> Adapter:
    register(spec)
    return Adapter(replace(task, index=index), seed)


def _serve(pipe: Connection, make: Any, instance: tuple[int, int], run_pid: int) -> None:
    signal.set_wakeup_fd(-1)  # A fork inherits the run's.
    for number in STOP_SIGNALS:  # A run that is stopped needs its workers to finish the step.
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass to a simulator's children.
    threading.Thread(target=_end_with, args=(run_pid,), daemon=True).start()
    with suppress(EOFError, ConnectionError):  # The run is gone.
        try:
            env = (pickle.loads(make) if isinstance(make, bytes) else make)(*instance)
        except (UsageError, EnvError) as error:
            pipe.send(error)
            return
        with closing(env):
            pipe.send(None)
            while request := pipe.recv():
                if isinstance(request, bytes):  # An action, which would be slow to pickle.
                    request = "step", (np.frombuffer(request, np.float32),)
                method, arguments = request
                try:
                    answer = getattr(env, method)(*arguments)
                except EnvError as error:
                    answer = error
                pipe.send(answer)


def _end_with(run_pid: int) -> None:
    """Leave no worker behind a run that was killed outright, and no simulator behind a worker."""
    await_end(run_pid)
    kill_family(os.getpid())
