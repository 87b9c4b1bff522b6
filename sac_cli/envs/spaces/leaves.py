"""What observations and actions have in common: they are nested, and their leaves are numbers."""

from typing import Any

Keys = tuple[str | int, ...]  # The keys and indices that lead to a leaf.


class SpaceMismatch(ValueError):
    """A value does not have the form that its space promises."""


def name_of(whole: str, path: Keys) -> str:
    return whole + "".join(f"[{key!r}]" for key in path)


def leaf(value: Any, whole: str, path: Keys) -> Any:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        raise SpaceMismatch(f"{name_of(whole, path)} is missing") from None
    return value


def nest(leaves: dict[Keys, Any]) -> Any:
    """Dicts where the keys are text, and else tuples."""
    if () in leaves:
        return leaves[()]
    inner = {
        key: nest({path[1:]: value for path, value in leaves.items() if path[0] == key})
        for key in dict.fromkeys(path[0] for path in leaves)
    }
    return (
        inner if isinstance(next(iter(inner)), str) else tuple(inner[key] for key in sorted(inner))
    )


def untracked(value: Any) -> Any:
    """A torch tensor as NumPy can read it, also if it has gradients or lies on a GPU."""
    return value.detach().cpu().numpy() if hasattr(value, "detach") else value


def integers(values: Any, least: float) -> tuple[int, ...]:
    """Sizes from a stored file."""
    if len(values) > 100_000 or not all(type(v) is int and least <= v < 2**63 for v in values):
        raise ValueError("a size is not a whole number in range")
    return tuple(values)
