"""Scoring a checkpoint, in its own environment or a changed one."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from sac_cli.collection.actors import Actor, policy_actor
from sac_cli.collection.evaluation import CUT_OFF_NOTE, Evaluation, evaluate
from sac_cli.config import Config, EnvConfig
from sac_cli.config.schema import KWARGS, Settings
from sac_cli.config.shorthands import expand
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import resolve_id
from sac_cli.envs.rendering import Film, prepare_window
from sac_cli.envs.vector import InProcessEnvs
from sac_cli.errors import UsageError
from sac_cli.hydra_app.trust import stored_task
from sac_cli.state import random_stream
from sac_cli.storage.checkpoint import find_checkpoint, read_checkpoint


def score(
    checkpoint: Path,
    episodes: int,
    seed: int,
    deterministic: bool,
    env: Settings,
    video: Path | None,
    render: bool,
    trust: bool = False,
) -> tuple[dict[str, Any], Evaluation, list[str]]:
    """Returns what was scored, how it did, and what the user should know."""
    if video and render:
        raise UsageError("An environment either films or shows a window. Drop video or render.")
    file = find_checkpoint(checkpoint)
    saved = read_checkpoint(file)
    config = _changed(saved.config, expand(env, lambda *_: {}), trust)
    notes = []
    film = Film(video) if video else None
    if render:
        prepare_window()
    if film or render:
        mode = "human" if render else "rgb_array"
        config = replace(config, kwargs=config.kwargs | {"render_mode": mode})

    policy = saved.policy()

    def actor_for(seed: int) -> Actor:
        return policy_actor(
            policy, None if deterministic else random_stream(seed, "evaluation actions")
        )

    with ExitStack() as resources:
        adapter = resources.enter_context(closing(Adapter(config)))
        if difference := saved.spec.spaces.difference(adapter.spaces):
            raise UsageError(
                f"The policy does not fit {config.id}: {difference}. "
                "Evaluate it in an environment with the spaces that it was trained with."
            )
        if saved.spec.spaces.action != adapter.spaces.action:
            bounds = f"{saved.spec.spaces.action.low} to {saved.spec.spaces.action.high}"
            notes.append(
                f"The action bounds were {bounds} in training. Actions are scaled to the new ones."
            )
        each_state = resources.enter_context(film.of(adapter)) if film else lambda: None
        seeds = range(seed, seed + episodes)
        result = evaluate(InProcessEnvs([adapter]), adapter, actor_for, seeds, each_state)
    notes += [CUT_OFF_NOTE] if result.cut_off else []
    return {"env": config.id, "checkpoint": str(file), "step": saved.step}, result, notes


def _changed(config: Config, changes: Settings, trust: bool) -> EnvConfig:
    for key in changes.keys() & {"env.num", "env.subprocesses"}:
        raise UsageError(f"sac-eval plays in one copy of the environment. Leave {key} out.")
    named = resolve_id(changes.pop("env.id")) if "env.id" in changes else None
    settings = {k: v for k, v in config.settings().items() if not k.startswith(KWARGS)}
    return Config.from_dict(settings | stored_task(config.env, named, changes, trust) | changes).env
