"""The acting policy: all that evaluation and `load_policy` need."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent import numpy_steps, steps
from sac_cli.agent.history import History
from sac_cli.agent.layout import Layout
from sac_cli.agent.numpy_steps import Rng
from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import HIGH, IN_FLOAT32, LOW, MASKED
from sac_cli.envs.spaces.leaves import SpaceMismatch, leaf
from sac_cli.envs.spaces.masks import MASK, read_mask
from sac_cli.state import Array, Observation, Weights, first_not_finite

if TYPE_CHECKING:
    from sac_cli.agent.own_encoder import OwnEncoder


class TrainedRange(NamedTuple):
    """What training saw, for each entry of the flat observation that is no image."""

    low: Array
    high: Array
    in_float32: NDArray[np.bool_]  # Whether float32 held all of the entry's values exactly.


class Policy:
    """Maps raw observations, single or batched, to actions as the environment takes them."""

    def __init__(self, spec: AgentSpec, weights: Weights, own: "OwnEncoder | None" = None) -> None:
        self.spaces = spec.spaces.deployed()
        self.layout = Layout(self.spaces, spec.inputs.history)
        self._layers = steps.acting_layers(spec, weights, self.layout, own)
        last = steps.Sample(self.spaces.action), steps.Rescale(self.spaces.action)
        self.steps: list[steps.Step] = [*self._layers, *last]
        self._build_network()
        self.needs_mask = MASKED in weights and bool(weights[MASKED][0])
        self.trained_range: TrainedRange | None = None  # None if the run did not record it.
        if LOW in weights:
            seen = slice(self.layout.vectors)
            low, high, in_float32 = (weights[name][seen] for name in (LOW, HIGH, IN_FLOAT32))
            self.trained_range = TrainedRange(low, high, in_float32 > 0)
        self._withheld = [part for part in spec.spaces.observation.parts if part.critic_only]
        self._history: History | None = None

    def _build_network(self) -> None:
        self._network = numpy_steps.in_turn(self._layers, self.layout.policy_width)

    def __call__(self, observation: Any, *, rng: Rng = None, action_mask: Any = None) -> Any:
        """The deterministic action, or with `rng` one sampled from the policy."""
        if self._withheld:
            self._refuse_what_is_withheld(observation)
        flat = self.spaces.observation.flatten(observation)
        if (index := first_not_finite(flat)) is not None:
            raise ValueError(f"{self.spaces.observation.name_of(index)} is not finite")
        if self.spaces.action.choices:
            mask = self._mask(observation, action_mask, flat.shape[:-1])
            flat = np.concatenate([flat, mask], axis=-1)
        elif action_mask is not None:
            raise ValueError("action_mask is for discrete actions, and this policy has none")
        return self.spaces.action.scale(self.act(flat, rng))

    def __getstate__(self) -> dict[str, Any]:
        """The network is closures, which do not pickle."""
        return vars(self) | {"_network": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build_network()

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
        action, mask = self.spaces.action, None
        if action.choices:
            rows, mask = rows[..., : self.layout.mask.start], rows[..., self.layout.mask]
        return numpy_steps.sample(action, self._network(rows), mask, rng)

    def network_outputs(self, rows: Observation) -> Array:
        """The means, log σ and logits, from which the actions follow."""
        return self._network(rows[..., : self.layout.mask.start])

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
