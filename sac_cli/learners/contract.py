"""What the training loop needs of a learner, whatever the algorithm and the backend."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from sac_cli.agent.spec import AgentSpec
from sac_cli.config import Config
from sac_cli.state import Array, Stateful, Weights

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
RULED_OUT = -1e9  # The logit of a masked choice. Unlike −∞, it gives 0 log 0 = 0.

# What batch normalisation goes by: this batch, the one before it, or the running values.
Moments = Literal["batch", "latest", "running"]


class Due(NamedTuple):
    """What an update does beside its step for the critics."""

    improve: bool  # A step for the policy, and for V and α.
    move_targets: bool


@dataclass(frozen=True)
class Optimisation:
    """How a learner trains the agent. Most fields are the setting of that name."""

    lr: float
    last_lr: float
    decaying_updates: float  # How many it takes to get there.
    tau: float
    target_interval: int
    policy_interval: int
    batch_size: int
    device: str
    threads: int

    @staticmethod
    def of(config: Config) -> "Optimisation":
        decay = config.lr_decay
        return Optimisation(
            config.lr,
            config.lr if decay.to is None else min(decay.to, config.lr),
            (decay.steps or 1) * config.updates_per_step,
            config.tau,
            config.target_interval,
            config.policy_interval,
            config.batch_size,
            config.device,
            config.threads,
        )

    def lr_at(self, update: int) -> float:
        return self.lr + (self.last_lr - self.lr) * min((update - 1) / self.decaying_updates, 1)

    def due(self, update: int) -> Due:
        """Updates count from 1."""
        return Due((update - 1) % self.policy_interval == 0, update % self.target_interval == 0)

    def improvements(self, updates: int) -> int:
        return -(-updates // self.policy_interval)


class Batch(NamedTuple):
    observation: Array  # A row for each, as the spec's layout says.
    action: Array  # (batch, action size): continuous entries in [-1, 1], then one-hot choices
    reward: Array  # (batch,), before `reward_scale`
    discount: Array  # (batch,): γ for each step to the next observation, or 0 after a termination
    next_observation: Array

    @staticmethod
    def zeros(size: int, observation_size: int, action_size: int) -> "Batch":
        shapes = (size, observation_size), (size, action_size), size, size, (size, observation_size)
        return Batch(*(np.zeros(shape, np.float32) for shape in shapes))


class Statistics(NamedTuple):
    """Of one update, before its step. A loss that the algorithm does not have is 0.

    One that does not improve repeats the policy's figures from the last that did.
    """

    q_loss: float
    policy_loss: float
    value_loss: float
    alpha_loss: float
    q: float
    entropy: float
    alpha: float


def noise_shape(spec: AgentSpec, batch_size: int) -> tuple[int, int, int]:
    """A draw for the policy's actions, and one for the next actions if there are any."""
    return {"target_v": 1, "target_q": 2}[spec.next_value.kind], batch_size, spec.action_size


def absent_losses(spec: AgentSpec) -> set[str]:
    lacking = {"target_q": "value_loss", "fixed": "alpha_loss"}
    return {
        lacking[kind] for kind in lacking.keys() & {spec.next_value.kind, spec.temperature.kind}
    }


class Learner(Stateful, Protocol):
    """Its state is `weights`, Adam's `first_moment` and `second_moment`, `updates`, and the
    `latest` statistics and their `totals`.

    That is the same on every backend, so a run can move between them.
    """

    noise_shape: tuple[int, int, int]  # (draws, batch, action size)
    batch: Batch  # Memory for a batch that `update` then need not copy.
    absent_losses: set[str]
    updates: int

    def update(self, batch: Batch, noise: Array) -> None:
        """One gradient step on every loss. Draws no random numbers, logs nothing, opens no file."""

    def act(self, observations: Array, noise: Array) -> Array:
        """The acting policy's actions, one for each copy of the environment."""

    def statistics(self) -> Statistics:
        """Of the last update."""

    def take_totals(self) -> Statistics:
        """Summed over the updates since the last call. Only reading them waits for the device."""

    def gradients(self) -> Weights:
        """Of the last update, by weight."""

    def weights(self) -> Weights: ...

    def close(self) -> None:
        """Give back the threads that it took."""
