"""Action masks, in the forms that environments give them, as one flag for each choice."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.envs.spaces.actions import ActionPart, ActionSpec
from sac_cli.envs.spaces.leaves import SpaceMismatch, leaf, untracked

MASK = "action_mask"


def read_mask(spec: ActionSpec, mask: Any, batch: tuple[int, ...] = ()) -> NDArray[np.bool_]:
    """`mask` is flat, or nested as `Space.sample` takes it, or None.

    As in Gymnasium, a branch in which nothing is allowed takes its first choice.
    """
    allowed = _flat(mask, batch, spec.choices)
    if allowed is None and batch and _is_one_for_each_row(spec, mask, batch[0]):
        return np.array([read_mask(spec, row) for row in mask])
    if allowed is None:
        parts = (p for p in spec.parts if p.counts)
        allowed = np.concatenate([_of_part(p, leaf(mask, MASK, p.path), batch) for p in parts], -1)
    if not allowed.all():
        starts = [branch.start for branch in spec.branches]
        allowed[..., starts] |= ~np.logical_or.reduceat(allowed, starts, axis=-1)
    return allowed


def _is_one_for_each_row(spec: ActionSpec, mask: Any, rows: int) -> bool:
    is_sequence = isinstance(mask, list) or (isinstance(mask, tuple) and not spec.parts[0].path)
    return is_sequence and len(mask) == rows


def _of_part(part: ActionPart, mask: Any, batch: tuple[int, ...]) -> NDArray[np.bool_]:
    if (allowed := _flat(mask, batch, part.size)) is not None:
        return allowed
    forced = _numbers(mask, batch) if part.kind == "multi_binary" else None
    if forced is not None and forced.shape[-1] == len(part.counts) and forced.dtype != bool:
        return np.stack([forced != 1, forced != 0], axis=-1).reshape(*batch, -1)  # 2 is free.
    raise SpaceMismatch(f"{MASK} needs a 0 or 1 for each of the {part.size} choices of {part.name}")


def _flat(mask: Any, batch: tuple[int, ...], choices: int) -> NDArray[np.bool_] | None:
    if mask is None:
        return np.ones((*batch, choices), bool)
    numbers = _numbers(mask, batch)
    if numbers is None or numbers.shape[-1] != choices:
        return None
    allowed: NDArray[np.bool_] = numbers != 0
    if (numbers != allowed).any():
        raise SpaceMismatch(f"{MASK} may hold only 0 and 1, but it is {mask}")
    return allowed


def _numbers(mask: Any, batch: tuple[int, ...]) -> NDArray[Any] | None:
    """Of shape (*batch, any). A tuple holds a mask for each branch."""
    if isinstance(mask, tuple) or (
        isinstance(mask, list) and not batch and any(map(_is_many, mask))
    ):
        inner = [each for item in mask if (each := _numbers(item, batch)) is not None]
        return np.concatenate(inner, axis=-1) if 0 < len(inner) == len(mask) else None
    try:
        numbers = np.asarray(untracked(mask))
    except ValueError:
        return None
    fits = numbers.dtype.kind in "biuf" and (not batch or numbers.shape[:-1][:1] == batch)
    return numbers.reshape(*batch, -1) if fits else None


def _is_many(item: Any) -> bool:
    return isinstance(item, list | tuple | np.ndarray)
