"""Scoring a checkpoint, in its own environment or a changed one."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from sac_cli.compose.layers import expand
from sac_cli.config import Config, EnvConfig
from sac_cli.config.schema import KWARGS, Settings
from sac_cli.envs import ids
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import resolve_id
from sac_cli.envs.rendering import Film, prepare_window
from sac_cli.errors import UsageError
from sac_cli.runs.checkpoint import find_checkpoint, read_checkpoint
from sac_cli.training.evaluation import CUT_OFF_NOTE, Evaluation, evaluate


def score(
    checkpoint: Path,
    episodes: int,
    seed: int,
    deterministic: bool,
    env: Settings,
    video: Path | None,
    render: bool,
) -> tuple[dict[str, Any], Evaluation, list[str]]:
    """Returns what was scored, how it did, and what the user should know."""
    if video and render:
        raise UsageError("An environment either films or shows a window. Drop video or render.")
    file = find_checkpoint(checkpoint)
    saved = read_checkpoint(file)
    config = _changed(saved.config, expand(env))
    notes = []
    film = Film(video) if video else None
    if render:
        prepare_window()
    if film or render:
        mode = "human" if render else "rgb_array"
        config = replace(config, kwargs=config.kwargs | {"render_mode": mode})

    with ExitStack() as resources:
        adapter = resources.enter_context(closing(Adapter(config)))
        if difference := saved.spaces.difference(adapter.spaces):
            raise UsageError(
                f"The policy does not fit {config.id}: {difference}. "
                "Evaluate it in an environment with the spaces that it was trained with."
            )
        if saved.spaces.action != adapter.spaces.action:
            bounds = f"{saved.spaces.action.low} to {saved.spaces.action.high}"
            notes.append(
                f"The action bounds were {bounds} in training. Actions are scaled to the new ones."
            )
        each_state = resources.enter_context(film.of(adapter)) if film else lambda: None
        seeds = range(seed, seed + episodes)
        result = evaluate(adapter, saved.policy(), seeds, deterministic, each_state)
    notes += [CUT_OFF_NOTE] if result.cut_off else []
    return {"env": config.id, "checkpoint": str(file), "step": saved.step}, result, notes


def _changed(config: Config, changes: Settings) -> EnvConfig:
    for key in changes.keys() & {"env.num", "env.subprocesses"}:
        raise UsageError(f"sac-eval plays in one copy of the environment. Leave {key} out.")
    settings = config.settings()
    named = [resolve_id(changes.pop("env.id"))] if "env.id" in changes else []
    same = ids.permitted(config.env.id, named)
    if same is None and not named:
        raise ids.not_permitted([config.env.id])
    settings["env.id"] = named[0] if named else same
    if settings["env.id"] != same and not _same_task(config.env.id, settings["env.id"]):
        # Another environment's constructor would not know the saved arguments.
        settings = {key: value for key, value in settings.items() if not key.startswith(KWARGS)}
    return Config.from_dict(settings | changes).env


def _same_task(stored: str, named: str) -> bool:
    """Another version of the task, or the file that holds a function once given to `train`."""
    names = (ids.short_name(env_id) for env_id in (stored, named))
    return len({name.rpartition("-v")[0] or name for name in names}) == 1
