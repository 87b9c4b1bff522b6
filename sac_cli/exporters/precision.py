"""Whether float32 is precise enough for a policy, and the inputs on which that is measured."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.agent import steps
from sac_cli.agent.policy import Policy
from sac_cli.envs.spaces.actions import ActionPart
from sac_cli.state import Observation

# How far an exported action may be from the policy's, as a share of half its range.
TOLERANCE = 1e-3
_VALUES_IN_A_TRIAL = 2_000_000


def input_type(policy: Policy) -> np.dtype[Any]:
    """float32, unless rounding the observations to it would change the policy's actions."""
    random, layout = np.random.default_rng(0), policy.layout
    batch = min(max(_VALUES_IN_A_TRIAL // layout.size, 2), 1000)
    rows = np.full((batch, layout.size), 128.0)  # Any images are grey.
    rows[:, : layout.policy_width] = vectors = random_vectors(policy, random, batch, spread=1)
    exact = policy.network_outputs(rows)
    rows[:, : layout.policy_width] = vectors.astype(np.float32)
    rounded = policy.network_outputs(rows)
    size = policy.spaces.action.continuous
    of_actions = np.tanh(rounded[:, :size]) - np.tanh(exact[:, :size])
    of_logits = rounded[:, 2 * size :] - exact[:, 2 * size :]
    largest_change = abs(np.hstack([of_actions, of_logits])).max()
    # Half, since the check of the file draws other inputs.
    return np.dtype(np.float64 if largest_change > TOLERANCE / 2 else np.float32)


def output_type(part: ActionPart) -> np.dtype[Any]:
    """int64 for whole numbers. Else float32, unless its steps are coarse beside the range."""
    if part.counts or part.is_rounded:
        return np.dtype(np.int64)
    _, half_width, low, high = part.scaling
    step = np.spacing(np.maximum(abs(low), abs(high)).astype(np.float32))
    is_coarse = np.where(half_width > 0, step > TOLERANCE * half_width, low != low.astype("f4"))
    return np.dtype(np.float64 if part.dtype == "float64" and is_coarse.any() else np.float32)


def random_vectors(
    policy: Policy, random: np.random.Generator, batch: int, spread: float
) -> Observation:
    """Inputs other than images, as the environment might give them, with all their digits.

    With a `spread` of 1 they vary as much as those of training.
    """
    layout, trained = policy.layout, policy.trained_range
    centre, deviation = _usual_values(policy)
    noise = random.standard_normal((batch, layout.policy_width))
    vectors: Observation = centre + spread * deviation * noise
    if trained is not None:
        in_float32 = layout.spread(trained.in_float32, True)
        vectors = np.where(in_float32, vectors.astype(np.float32), vectors)
    return vectors


def _usual_values(policy: Policy) -> tuple[NDArray[Any], NDArray[Any]]:
    """The centre and the deviation of each input, as far as the policy knows them."""
    first = policy.steps[0]
    for step in first.vectors if isinstance(first, steps.SideBySide) else [first]:
        if isinstance(step, steps.Standardise):
            return step.mean, 1 / np.where(step.scale > 0, step.scale, 1)
    if policy.trained_range is None:
        return np.zeros(1), np.ones(1)
    low, high = (policy.layout.spread(end.astype(float), 0) for end in policy.trained_range[:2])
    return (low + high) / 2, np.where(high > low, (high - low) / math.sqrt(12), 1)
