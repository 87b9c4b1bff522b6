"""The config of a resumed run: the stored one, with the few changes that are allowed."""

from sac_cli.config import Config
from sac_cli.config.references import unescape
from sac_cli.config.schema import ENCODER, WRAPPERS, Settings, outside_references
from sac_cli.config.shorthands import expand
from sac_cli.envs import ids
from sac_cli.errors import UsageError
from sac_cli.hydra_app.layers import full_id, read_settings, with_full_paths
from sac_cli.hydra_app.project import shipped
from sac_cli.hydra_app.trust import pop_trust, stored_encoder, stored_task
from sac_cli.storage import migration
from sac_cli.storage.datasets import dataset_name
from sac_cli.storage.directory import RunDirectory
from sac_cli.storage.saves import Saves

MAY_CHANGE = (
    *("total_steps", "backend", "device", "threads", "demos"),
    *("eval.every", "log.every", "save.every"),
    *("stop.at_return", "stop.at_success", "stop.after_minutes", "name", "track"),
    *("lr_decay.to", "lr_decay.steps"),
)


def resumed_config(directory: RunDirectory, settings: Settings) -> Config:
    stored = directory.read_config()
    typed = dict(settings)
    trust = pop_trust(typed)
    filed = read_settings(typed.pop("config", None), shipped())
    changes = outside_references(filed, unescape) | expand(typed, shipped().option)
    named = full_id(str(changes.pop("env.id"))) if "env.id" in changes else None
    changes["env.id"] = stored_task(stored, named, changes, trust)["env.id"]
    changes[ENCODER] = stored_encoder(stored, changes.get(ENCODER), trust)
    if "demos" in changes and bool(changes["demos"]) != bool(stored.demos):
        raise UsageError(
            "A resumed run can be told where its demos have moved to, but cannot gain or lose "
            "them. Start a new run, with init= to keep the networks."
        )
    if changes.get("demos"):
        changes["demos"] = dataset_name(str(changes["demos"]))
    config = with_full_paths(Config.from_dict(stored.settings() | changes))
    _refuse_changes(stored, config, "")
    _check_decay(stored, config)

    saves = Saves(directory.resume)
    if saves.exists():
        try:
            state = saves.peek()
            saved, step = (
                Config.from_stored(migration.settings(state["config"])),
                int(state["step"]),
            )
        except (LookupError, TypeError, ValueError, AttributeError):
            raise UsageError(f"{saves.state_file} is not a save from sac-train.") from None
        _refuse_changes(saved, config, f" It was edited in {directory.config}.")
        if config.total_steps <= step - config.env.num:
            raise UsageError(
                f"total_steps={config.total_steps} is behind the run, which has taken {step} "
                "steps. Ask for more, or leave it out."
            )
    elif _had_saved(directory) and not directory.is_finished(config):
        raise UsageError(
            f"{directory.path} has lost its resume/ folder, and starting over would overwrite its "
            "results. Restore the folder, or start a new run from its checkpoints with init=."
        )
    return config


def _check_decay(stored: Config, config: Config) -> None:
    decay, learning = config.lr_decay, config.total_steps - config.warmup_steps
    if decay.to is not None and decay.steps is None:
        raise UsageError(f"On a resume, lr_decay.to needs lr_decay.steps, such as {learning}.")
    if decay.to == 0 and config.total_steps > stored.total_steps and learning > (decay.steps or 0):
        raise UsageError(
            f"The learning rate is 0 after {decay.steps:,} steps, so a longer run would learn "
            f"nothing more. Add lr_decay.steps={learning}, or lr_decay.to={config.lr / 10:g}."
        )


def _had_saved(directory: RunDirectory) -> bool:
    """A run that was killed before its first save may have a best checkpoint, but says so."""
    status = directory.read_summary().get("status")
    return (
        directory.last.exists() or status == "finished" or (directory.best.exists() and not status)
    )


def _refuse_changes(before: Config, after: Config, where: str) -> None:
    old, new = before.settings(), after.settings()
    for key in ("env.id", ENCODER):  # Their files may have moved.
        if old[key] and ids.permitted(old[key], [str(new[key])]) == new[key]:
            old[key] = new[key]
    for settings in (old, new):
        settings[WRAPPERS] = ids.map_wrappers(settings[WRAPPERS], ids.identity)
    changed = [
        f"{key} (from {old.get(key)} to {new.get(key)})"
        for key in old | new
        if key not in MAY_CHANGE and repr(old.get(key)) != repr(new.get(key))
    ]
    if changed:
        raise UsageError(
            f"A resumed run cannot change {', '.join(changed)}.{where} Only "
            f"{', '.join(MAY_CHANGE)} may change. For anything else start a new run, with init= "
            "to keep the networks."
        )
