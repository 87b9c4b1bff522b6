"""The acting policy's steps in NumPy: all that evaluation and `load_policy` need."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, assert_never

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sac_cli.agent import steps
from sac_cli.agent.history import History
from sac_cli.agent.layout import Layout
from sac_cli.agent.normalisation import standardise
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import LOG_STD_MAX, LOG_STD_MIN, MASKED, NORM_EPSILON
from sac_cli.envs.spaces.actions import ActionSpec
from sac_cli.envs.spaces.leaves import SpaceMismatch, leaf
from sac_cli.envs.spaces.masks import MASK, read_mask
from sac_cli.state import Array, Observation, Weights

if TYPE_CHECKING:
    from sac_cli.agent.own_encoder import OwnEncoder

Rng = np.random.Generator | None

_ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


class Policy:
    """Maps raw observations, single or batched, to actions as the environment takes them."""

    def __init__(self, spec: AgentSpec, weights: Weights, own: "OwnEncoder | None" = None) -> None:
        self.spaces = spec.spaces.deployed()
        self.layout = Layout(self.spaces, spec.inputs.history)
        self.steps = steps.acting_steps(spec, weights, self.layout, own)
        self.needs_mask = MASKED in weights and bool(weights[MASKED][0])
        self._withheld = [part for part in spec.spaces.observation.parts if part.critic_only]
        self._history: History | None = None

    def __call__(self, observation: Any, *, rng: Rng = None, action_mask: Any = None) -> Any:
        """The deterministic action, or with `rng` one sampled from the policy."""
        if self._withheld:
            self._refuse_what_is_withheld(observation)
        flat = self.spaces.observation.flatten(observation)
        if not (finite := abs(flat) <= np.finfo(np.float32).max).all():
            index = int(np.argwhere(~finite)[0, -1])
            raise ValueError(f"{self.spaces.observation.name_of(index)} is not finite")
        if self.spaces.action.choices:
            mask = self._mask(observation, action_mask, flat.shape[:-1])
            flat = np.concatenate([flat, mask], axis=-1)
        elif action_mask is not None:
            raise ValueError("action_mask is for discrete actions, and this policy has none")
        return self.spaces.action.scale(self.act(flat, rng))

    def reset(self, rows: Sequence[int] | None = None) -> None:
        """Forget the history, as at an episode's start: all of it, or these rows' of a batch."""
        if rows is None:
            self._history = None
        elif self._history and np.size(rows):
            self._history.forget(np.arange(len(self._history))[np.ravel(rows)].tolist())

    def act(self, observation: Observation, rng: Rng = None) -> Array:
        """From flat observations to the agent's actions."""
        if self.layout.history == 1:
            return self.act_on_rows(observation, rng)
        batch = np.atleast_2d(observation)
        self._history = history = self._history or History(self.layout, len(batch))
        if len(history) != len(batch):
            raise ValueError(
                f"the policy has the history of {len(history)} episode(s), and now got "
                f"{len(batch)} observation(s). Call policy.reset() first"
            )
        history.add(batch, actions := self.act_on_rows(history.rows(batch), rng))
        return actions.reshape(*observation.shape[:-1], -1)

    def act_on_rows(self, rows: Observation, rng: Rng = None) -> Array:
        seen = rows[..., : self.layout.mask.start]
        actions: Array = self._run(self.steps[:-1], seen, rng, rows[..., self.layout.mask])
        return actions

    def _run(self, described: list[steps.Step], x: NDArray[Any], rng: Rng, mask: Any) -> Any:
        for step in described:
            match step:
                case steps.Linear():
                    x = x.astype(np.float32, copy=False) @ step.weight + step.bias
                case steps.Activation():
                    x = _ACTIVATIONS[step.name](x)
                case steps.Sample():
                    x = _sample(step.space, x, mask, rng)
                case steps.Standardise():
                    x = standardise(x, step.mean, step.scale)
                case steps.SideBySide():
                    stretches = [(slice(self.layout.policy_width), step.vectors)]
                    stretches += [(camera.columns, its) for camera, its in step.cameras]
                    results = [self._run(its, x[..., at], rng, mask) for at, its in stretches]
                    x = np.concatenate(results, axis=-1, dtype=np.float32)
                case steps.Pixels():
                    x = x.astype(np.float32) * step.scale + step.offset
                case steps.Convolve():
                    x = _convolve(step, x)
                case steps.LayerNorm():
                    x = x - x.mean(axis=-1, keepdims=True)
                    x /= np.sqrt((x * x).mean(axis=-1, keepdims=True) + NORM_EPSILON)
                case steps.Own():
                    x = step.encoder.run(x)
                case steps.Rescale():
                    x = step.space.scale(x)
                case _:
                    assert_never(step)
        return x

    def _mask(self, observation: Any, mask: Any, batch: tuple[int, ...]) -> NDArray[np.bool_]:
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(MASK)
        if mask is None and self.needs_mask:
            raise ValueError(
                "the policy was trained with masks, and knows nothing of the choices that they "
                "rule out. Call policy(observation, action_mask=info['action_mask'])"
            )
        return read_mask(self.spaces.action, mask, batch)

    def _refuse_what_is_withheld(self, observation: Any) -> None:
        for part in self._withheld:
            try:
                first = observation[0] if isinstance(observation, list) else observation
                leaf(first, "observation", part.path)
            except SpaceMismatch:
                continue
            raise ValueError(f"{part.name} is for the critics only. Give the policy the rest")


def _sample(space: ActionSpec, head: NDArray[Any], mask: NDArray[Any], rng: Rng) -> Array:
    size = space.continuous
    u, logits = head[..., :size], head[..., 2 * size :]
    if rng is not None:
        std = np.exp(np.clip(head[..., size : 2 * size], LOG_STD_MIN, LOG_STD_MAX))
        u = u + std * rng.standard_normal(u.shape, np.float32)
        logits = logits + rng.gumbel(size=logits.shape).astype(np.float32)
    if not space.choices:
        return np.asarray(np.tanh(u))
    return np.concatenate([np.tanh(u), space.choose(logits, mask)], axis=-1)


def _convolve(step: steps.Convolve, x: Array) -> Array:
    windows = sliding_window_view(x.reshape(-1, *step.shape), step.weight.shape[2:], (2, 3))
    strided = windows[:, :, :: step.stride, :: step.stride]
    sums = np.tensordot(strided, step.weight, ([1, 4, 5], [1, 2, 3])) + step.bias
    return np.moveaxis(sums, -1, 1).reshape(*x.shape[:-1], -1)
