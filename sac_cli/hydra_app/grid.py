"""A grid: every combination of the values that are typed, or that an experiment's file gives."""

import math
from collections.abc import Iterator, Mapping
from itertools import product

from sac_cli.errors import UsageError
from sac_cli.hydra_app.layers import pop_choices
from sac_cli.hydra_app.overrides import MAX_JOBS, choices, split, texts_of
from sac_cli.hydra_app.project import Composed, Project

_NOT_GROUPS = ("config", "trust", "out", "resume", "jobs", "leaders", "fresh_seeds")


def grid(texts: Mapping[str, str], project: Project) -> list[list[str]]:
    """Each job's overrides, the last key changing fastest."""
    jobs: list[list[str]] = []
    for axes in _grids(texts, project):
        values = [texts_of(key, text, project.options) for key, text in axes.items()]
        if not 0 < len(jobs) + math.prod(map(len, values)) <= MAX_JOBS:
            raise UsageError(f"A sweep must have 1 to {MAX_JOBS:,} jobs. Check the values given.")
        jobs += [list(map("=".join, zip(axes, job, strict=True))) for job in product(*values)]
    return jobs


def master(texts: Mapping[str, str], project: Project) -> Composed:
    """What configures the sweep itself: the files with the first choice of every group."""
    first = {
        key: choices(key, text, project.options)[:1]
        for key, text in texts.items()
        if "(" not in text or text.startswith(("glob(", "choice("))
    }
    return project.compose(
        *pop_choices(
            {key: v[0] for key, v in first.items() if v and key not in _NOT_GROUPS}, project
        )
    )


def parameters(composed: Composed) -> dict[str, str]:
    params = composed.hydra.get("sweeper", {}).get("params") or {}
    return split(f"{key}={text}" for key, text in params.items())


def _grids(texts: Mapping[str, str], project: Project) -> Iterator[dict[str, str]]:
    """Each experiment brings its own parameters, and perhaps several grids of them."""
    texts = (
        parameters(master(texts, project)) | dict(texts)
        if "experiment" not in texts
        else dict(texts)
    )
    names = (
        texts_of("experiment", texts["experiment"], project.options)
        if "experiment" in texts
        else []
    )
    for chosen in [{"experiment": name} for name in names] or [{}]:
        composed = master(texts | chosen, project)
        for one in composed.grids or [{}]:
            yield (
                parameters(composed)
                | {key: str(text) for key, text in one.items()}
                | texts
                | chosen
            )
