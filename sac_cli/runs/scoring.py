"""Scoring a checkpoint or the user's own controller, in its own environment or a changed one."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from sac_cli.collection.actors import Actor, policy_actor
from sac_cli.collection.controller import Controller
from sac_cli.collection.evaluation import (
    ABSENT_INFO_NOTE,
    CUT_OFF_NOTE,
    AtEachState,
    Evaluation,
    Watcher,
    evaluate,
)
from sac_cli.collection.recorder import Recorder
from sac_cli.config import Config
from sac_cli.config.schema import ARGUMENTS, KWARGS, Settings, nest
from sac_cli.config.shorthands import expand
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import Task
from sac_cli.envs.rendering import Film, prepare_window
from sac_cli.envs.vector import InProcessEnvs
from sac_cli.errors import UsageError
from sac_cli.hydra_app.layers import compose, full_id, with_full_paths
from sac_cli.hydra_app.trust import stored_encoder, stored_task
from sac_cli.runs.checks import changed_bounds
from sac_cli.state import random_stream
from sac_cli.storage.checkpoint import find_checkpoint, read_checkpoint
from sac_cli.storage.recordings import check_new_dataset, new_dataset

_UNMASKED = (
    "The policy was trained with masks, but this environment gave none, so it also made choices "
    "that it knows nothing of. Give it the environment's masks."
)


class Player(Protocol):
    task: Task
    about: dict[str, Any]  # What it is, for the output.
    kind: str  # The same for a dataset, which may be passed on.

    def check(self, env: Adapter) -> None: ...

    def actor(self, env: Adapter, seed: int) -> Actor:
        """For one episode."""

    def notes(self, env: Adapter) -> list[str]: ...


class TrainedPolicy:
    def __init__(
        self,
        checkpoint: Path,
        env: Settings,
        deterministic: bool,
        trust: bool,
        encoder: str | None = None,
    ) -> None:
        file = find_checkpoint(checkpoint)
        saved = read_checkpoint(file)
        task = _changed(saved.config, expand(env, lambda *_: {}), trust)
        self.task = replace(task, trained_on=saved.spec.spaces.observation)
        self.about, self.kind = {"checkpoint": str(file), "step": saved.step}, saved.config.algo
        self._policy = saved.policy(stored_encoder(saved.config, encoder, trust))
        self._deterministic = deterministic

    def check(self, env: Adapter) -> None:
        if difference := self._policy.spaces.difference(env.spaces.deployed()):
            raise UsageError(
                f"The policy does not fit {self.task.env.id}: {difference}. "
                "Evaluate it in an environment with the spaces that it was trained with."
            )

    def actor(self, env: Adapter, seed: int) -> Actor:
        rng = None if self._deterministic else random_stream(seed, "evaluation actions")
        return policy_actor(self._policy, env.spaces, rng)

    def notes(self, env: Adapter) -> list[str]:
        notes = changed_bounds(self._policy.spaces, env.spaces)
        if self._policy.needs_mask and not env.has_given_a_mask:
            notes.append(_UNMASKED)
        return notes


class OwnController:
    kind = "controller"

    def __init__(self, name: str, env: Settings) -> None:
        if not env.keys() & {"env", "env.id"}:
            raise UsageError("controller= needs the environment to act in. Add env=ID.")
        _refuse_copies(env)
        self.task, self.about = Task.of(compose(env)), {"controller": name}
        self._controller = Controller(name)

    def check(self, env: Adapter) -> None:
        pass

    def actor(self, env: Adapter, seed: int) -> Actor:
        return self._controller.actor(env)

    def notes(self, env: Adapter) -> list[str]:
        note = "The controller's actions went past the action space's bounds, and were clipped."
        return [note] * self._controller.was_clipped


def score(
    player: Player,
    episodes: int,
    seed: int,
    video: Path | None = None,
    render: bool = False,
    record: Path | None = None,
    note: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """`note` is told what the user should know."""
    if video and render:
        raise UsageError("An environment either films or shows a window. Drop video or render.")
    task, film = player.task, Film(video) if video else None
    if render:
        prepare_window()
    if record:
        check_new_dataset(record := record.absolute())
    if film or render:
        mode = "human" if render else "rgb_array"
        task = task.with_arguments({"render_mode": mode})

    with ExitStack() as resources:
        env = resources.enter_context(closing(Adapter(task)))
        player.check(env)
        watchers: list[Watcher] = []
        if film:
            watchers.append(AtEachState(resources.enter_context(film.of(env))))
        if record:
            keep = resources.enter_context(new_dataset(record, env, player.kind, note))
            watchers.append(Recorder(env, keep))
        seeds = range(seed, seed + episodes)
        result = evaluate(
            InProcessEnvs([env]), env, lambda s: player.actor(env, s), seeds, watchers
        )
    for text in player.notes(env):
        note(text)
    if result.cut_off:
        note(CUT_OFF_NOTE)
    for name in task.env.log_info:
        if not any(name in episode.info for episode in result.episodes):
            note(ABSENT_INFO_NOTE.format(name))
    return result


def _refuse_copies(changes: Settings) -> None:
    for key in changes.keys() & {"env.num", "env.subprocesses"}:
        raise UsageError(f"sac-eval plays in one copy of the environment. Leave {key} out.")


def _changed(config: Config, changes: Settings, trust: bool) -> Task:
    _refuse_copies(changes)
    named = full_id(changes.pop("env.id")) if "env.id" in changes else None
    task = stored_task(config, named, changes, trust)
    settings = {k: v for k, v in config.settings().items() if not k.startswith(ARGUMENTS)} | task
    changed = with_full_paths(Config.from_dict(settings | changes | {"eval.metric": "return"}))
    typed = nest({key: value for key, value in changes.items() if key.startswith(KWARGS)})
    evaluated = Task.of(changed).with_arguments(changed.eval.kwargs)
    return evaluated.with_arguments(typed.get("env", {}).get("kwargs", {}))
