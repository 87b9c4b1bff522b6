"""The vector environment: the copies that a run collects from, here or in subprocesses."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, Protocol

from sac_cli.envs.adapter import Adapter, Outcome
from sac_cli.envs.make import Task
from sac_cli.envs.subprocesses import SubprocessEnvs
from sac_cli.state import Array, derived_seed


class VectorEnv(Protocol):
    """Nothing resets by itself, so no transition can span a reset."""

    copies: int

    def start_step(self, actions: Array) -> None:
        """With an action for each copy. Those in subprocesses take it while the caller goes on,
        which must `call` nothing until the step is finished."""

    def finish_step(self) -> list[Outcome]: ...

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        """Call a method of `Adapter` on the copies that are given arguments, in their order."""

    def close(self) -> None: ...


class InProcessEnvs:
    def __init__(self, envs: list[Adapter]) -> None:
        self._envs, self.copies = envs, len(envs)

    def start_step(self, actions: Array) -> None:
        self._outcomes = [env.step(actions[copy]) for copy, env in enumerate(self._envs)]

    def finish_step(self) -> list[Outcome]:
        return self._outcomes

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def call(self, method: str, arguments: Mapping[int, tuple[Any, ...]]) -> list[Any]:
        return [getattr(self._envs[copy], method)(*given) for copy, given in arguments.items()]


def instance_seed(seed: int, copy: int) -> int:
    return derived_seed(seed, "instances", copy)


def make_vector_env(task: Task, seed: int, first: Adapter, in_subprocesses: bool) -> VectorEnv:
    """Takes over `first`, so that a run with one copy never makes a second instance."""
    seeds = [instance_seed(seed, copy) for copy in range(task.env.num)]
    if in_subprocesses:
        first.close()
        return SubprocessEnvs(task, seeds)
    with ExitStack() as resources:
        envs = [resources.enter_context(closing(first))]
        envs += [
            resources.enter_context(closing(Adapter(replace(task, index=copy), seeds[copy])))
            for copy in range(1, len(seeds))
        ]
        resources.pop_all()
    return InProcessEnvs(envs)
