"""A run's evaluations: when they happen, and which was the best."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from sac_cli.agent.policy import Policy
from sac_cli.collection.actors import policy_actor
from sac_cli.collection.evaluation import AtEachState, evaluate
from sac_cli.config.metric import Metric
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.vector import VectorEnv
from sac_cli.state import State, Weights, derived_seed


@dataclass(frozen=True)
class EvaluationEnv:
    env: VectorEnv  # With one copy.
    like: Adapter
    patience: float  # How many steps an evaluation waits for the training episode to end.
    guard: Callable[[], AbstractContextManager[object]] = nullcontext  # Around each evaluation.


class Evaluator:
    """The weights of the step at which one is due wait here until the environment is free."""

    def __init__(
        self,
        policy_of: Callable[[Weights], Policy],
        env: EvaluationEnv | None,
        episodes: int,
        seed: int,
        metric: Metric,
    ) -> None:
        self.env, self._policy_of, self._metric = env, policy_of, metric
        self._seeds = [derived_seed(seed, "evaluation", k) for k in range(episodes)]
        self.due_at = 0  # The step of the latest one that was asked for.
        self.waiting: dict[int, Weights] = {}
        self.last: State = {}  # The latest's `return`, `metric`, `success_rate` and `cut_off`.
        self.best: State = {}  # The same of the best, with its `step` and `weights`.

    def request(self, step: int, weights: Weights) -> None:
        self.due_at, self.waiting[step] = step, weights

    def is_ready(self, step: int, between_episodes: bool) -> bool:
        assert self.env is not None
        return between_episodes or step - next(iter(self.waiting)) >= self.env.patience

    def evaluate_next(self, each_state: Callable[[], None]) -> dict[str, Any]:
        """Returns the row for eval.csv."""
        assert self.env is not None
        step, weights = next(iter(self.waiting.items()))
        policy = self._policy_of(weights)
        env, like, watchers = self.env.env, self.env.like, [AtEachState(each_state)]
        with self.env.guard():
            env.call("rewind", {0: ()})
            figures = evaluate(
                env, like, lambda _: policy_actor(policy, like.spaces, None), self._seeds, watchers
            ).figures()
        del self.waiting[step]
        self.last = {"return": figures["return_mean"], "cut_off": figures["cut_off"] > 0}
        self.last |= {"metric": self._metric.of(figures), "success_rate": figures["success_rate"]}
        if not self.best or self._metric.merit(self.last) > self._metric.merit(self.best):
            self.best = self.last | {"step": step, "weights": weights}
        return {"step": step, **figures}

    def state(self) -> State:
        waiting = {str(step): weights for step, weights in self.waiting.items()}
        return {"due_at": self.due_at, "waiting": waiting, "last": self.last, "best": self.best}

    def load_state(self, state: State) -> None:
        self.due_at, self.last, self.best = state["due_at"], state["last"], state["best"]
        self.waiting = {int(step): weights for step, weights in state["waiting"].items()}
