"""From a sweep's arguments to each job's config."""

import math
from collections.abc import Mapping
from itertools import product

from sac_cli.config import Config
from sac_cli.config.schema import Settings
from sac_cli.errors import UsageError
from sac_cli.hydra_app import library
from sac_cli.hydra_app.layers import NoEffect, compose
from sac_cli.hydra_app.overrides import MAX_JOBS, as_text, choices


def grid(texts: Mapping[str, str]) -> list[Config]:
    """Every combination of the values, the last key changing fastest, each checked."""
    typed = dict(texts)
    grids: list[dict[str, str]] = [{}]
    if "experiment" in typed:
        grids = library.choice("experiment", typed.pop("experiment"))["grids"]
    configs: dict[str, Config] = {}
    idle: dict[str, NoEffect] = {}  # A setting need not matter in every job, but must in one.
    effective: set[str] = set()
    for shipped in grids:
        axes = {key: choices(key, str(text)) for key, text in (shipped | typed).items()}
        if not 0 < math.prod(map(len, axes.values())) <= MAX_JOBS:
            raise UsageError(f"A sweep must have 1 to {MAX_JOBS:,} jobs. Check the values given.")
        for values in product(*axes.values()):
            settings = dict(zip(axes, values, strict=True))
            try:
                config = compose_job(settings, idle)
            except UsageError as error:
                swept = [f"{k}={as_text(k, v)}" for k, v in settings.items() if len(axes[k]) > 1]
                where = f" (In the job with {' '.join(swept)}. No job was started.)"
                raise UsageError(f"{error}{where if swept else ''}") from None
            effective |= settings.keys()
            configs[repr(config)] = config  # The same job twice would pass for two seeds.
    for key in idle.keys() - effective:
        raise idle[key]
    return list(configs.values())


def compose_job(settings: Settings, idle: dict[str, NoEffect]) -> Config:
    """Moves the settings that have no effect in this job from `settings` to `idle`."""
    while True:
        try:
            return compose(settings)
        except NoEffect as error:
            if error.key not in settings:
                raise
            del settings[error.key]
            idle[error.key] = error
