"""From one job's arguments to its config, in one pass: compose, lay the presets beneath, validate.

Hydra composes the files. A preset depends on the task and the algorithm that they or the command
line name, so it fills in afterwards what nobody has asked for.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sac_cli.config import Config, rules
from sac_cli.config.references import each_text, escape, looked_up, references_in
from sac_cli.config.rules import checked
from sac_cli.config.schema import (
    AGENT_KEYS,
    DEFAULTS,
    ENCODER,
    OBJECTIVE_KEYS,
    Settings,
    check_key,
    flatten,
    is_known,
)
from sac_cli.config.shorthands import expand
from sac_cli.config.spellings import meaning
from sac_cli.envs import ids
from sac_cli.envs.make import is_registered, resolve_id
from sac_cli.errors import UsageError
from sac_cli.hydra_app.defaults_list import GROUPS, LAST_GROUPS
from sac_cli.hydra_app.folders import PRESETS, REQUIRED
from sac_cli.hydra_app.interpolation import is_variable, resolved
from sac_cli.hydra_app.overrides import as_text
from sac_cli.hydra_app.project import Composed, Project, shipped
from sac_cli.hydra_app.trust import is_same_task, pop_trust, stored_encoder, stored_task
from sac_cli.storage import migration
from sac_cli.storage.checkpoint import Checkpoint, find_checkpoint, read_checkpoint
from sac_cli.storage.datasets import dataset_name

RECIPE = "sac_plus"  # The algorithm of a task that has no preset.
_KEPT_BY_INIT = tuple(key for key in (*AGENT_KEYS, *OBJECTIVE_KEYS) if key != "algo")


class NoEffect(UsageError):
    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key} has no effect {reason}. Leave it out.")
        self.key = key


@dataclass(frozen=True)
class Job:
    config: Config
    written: Settings  # The settings before their interpolations were filled in.
    hydra: Settings  # The Hydra settings that were asked for, filled in.
    composed: Composed
    overrides: list[str]


def compose(settings: Settings, project: Project | None = None) -> Config:
    return compose_job(settings, project or shipped()).config


def compose_job(
    settings: Settings,
    project: Project,
    *hydra_keys: str,
    number: int = 0,
    sweep: Path | None = None,
) -> Job:
    """`settings` are as typed. `number` and `sweep` are the job's place in a sweep."""
    typed = dict(settings)
    trust, file, out = pop_trust(typed), typed.pop("config", None), typed.pop("out", None)
    composed = project.compose(*pop_choices(typed, project))
    removed = [key.removeprefix("~") for key in typed if key.startswith("~")]
    typed = expand({k: v for k, v in typed.items() if not k.startswith("~")}, project.option)
    typed |= each_text(
        {key: typed[key] for key in typed.keys() & {"env.id", "init", "demos", ENCODER}},
        _as_written,
    )
    filed = _without(composed.settings | read_settings(file, project), removed)
    hydra = _hydra_tree(composed, settings, number, sweep)

    if out is not None:
        hydra["run"] = {"dir": escape(str(out))}

    asked = filed | typed
    for key in (key for key, value in asked.items() if value == REQUIRED):
        raise UsageError(f"{key} is ??? in your config, so it needs a value. Add {key}=VALUE.")
    naming = [key for key in ("env.id", "algo", "init", "demos", ENCODER) if key in asked]
    named = resolved(DEFAULTS | asked, hydra, naming)
    if "algo" in filed and filed["algo"] != asked["algo"]:
        asked = _without_its_recipe(filed, asked["algo"], project) | typed
    source, init = None, named.get("init")
    if init is not None:
        init = str(find_checkpoint(checked("init", init, rules.path).absolute()))
        source = read_checkpoint(Path(init))
    beneath = _beneath(named, asked, source, trust, project)
    if (
        source
        and source.alpha > 0
        and settings.get("alpha") == "learned"
        and "alpha.value" not in settings
    ):
        del asked["alpha.value"]  # Starting over at 1 would undo the policy.
    fixed = {
        "env.id": escape(beneath["env.id"]),
        "algo": beneath["algo"],
        "init": init and escape(init),
    }
    if (demos := named.get("demos")) is not None:
        fixed["demos"] = escape(dataset_name(checked("demos", demos, rules.text)))
    if source:
        fixed[ENCODER] = stored_encoder(source.config, named.get(ENCODER), trust)
    elif named.get(ENCODER) is not None:
        fixed[ENCODER] = ids.with_full_path(checked(ENCODER, named[ENCODER], rules.text))
    if fixed.get(ENCODER):
        fixed[ENCODER] = escape(fixed[ENCODER])
    written = DEFAULTS | _without(beneath, removed)
    written = (written | asked if source else overlaid(written, asked)) | fixed

    _refuse_unknown([*written, *removed], written | asked, hydra, project)
    values = resolved(written, hydra, [*filter(is_known, written), *hydra_keys])
    of_hydra = {key: values.pop(key) for key in hydra_keys}
    config = with_full_paths(Config.from_dict(values))
    # A file from `--cfg job` spells out the recipe's values of what is still to be chosen.
    unchosen = {key for key in config.fit if "fit" in filed and filed.get(key) == beneath[key]}
    settled = [*typed, *(asked.keys() - unchosen), *(_KEPT_BY_INIT if source else ())]
    config = _with_fit_left_open(config, settled)
    if "algo" not in asked and not source:
        _refuse_units_of_another_default(config, project)
    _refuse_idle(config, typed, asked)
    if config.lr_decay.to is None:
        config = replace(config, lr_decay=replace(config.lr_decay, steps=None))
    elif config.lr_decay.steps is None:
        # Written down, so that a run which is extended keeps its course.
        steps = max(config.total_steps - config.warmup_steps, 1)
        config = replace(config, lr_decay=replace(config.lr_decay, steps=steps))
    overrides = [f"{key}={as_text(key, value)}" for key, value in settings.items()]
    return Job(config, written, of_hydra, composed, overrides)


def _with_fit_left_open(config: Config, settled: list[str]) -> Config:
    """A run chooses only what nobody has settled."""
    if "networks.hidden" in settled:
        settled = [*settled, "critic.hidden"]
    return replace(config, fit=tuple(key for key in config.fit if key not in settled))


def _refuse_units_of_another_default(config: Config, project: Project) -> None:
    """These are in the task's units for the papers' algorithms, and not for the recipe."""
    has_units = not config.alpha.learned or config.reward_scale != 1
    if has_units and not _preset_for(config.env.id, project) and config.algo == RECIPE:
        setting = "reward_scale" if config.alpha.learned else "A fixed alpha"
        raise UsageError(
            f"{setting} means one thing with the task's own rewards, and another with the "
            "normalised ones of sac_plus, the default for this task. Add algo=sac_v1 for the "
            "first, or algo=sac_plus for the second."
        )


def for_variables(project: Project) -> Project:
    """Without its other overrides, which may need a choice of groups that a resume lacks."""
    return Project(project.folders, [each for each in project.overrides if ".env_set" in each])


def job_variables(
    project: Project, config: Config, number: int = 0, sweep: Path | None = None
) -> dict[str, str]:
    """What `hydra.job.env_set` gives a run that is resumed. `project` is `for_variables`."""
    hydra, key = _hydra_tree(project.compose(), {}, number, sweep), "hydra.job.env_set"
    return as_variables(resolved(flatten(config.to_stored()), hydra, [key])[key])


def as_variables(env_set: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in looked_up(env_set).items()}


def with_full_paths(config: Config) -> Config:
    """So that the wrappers' files are found from any folder."""
    wrappers = ids.map_wrappers(config.env.wrappers, ids.with_full_path)
    return replace(config, env=replace(config.env, wrappers=tuple(wrappers)))


def _as_written(path: str) -> str:
    """A typed path is taken as it is, unless it starts with an interpolation."""
    return path if path.startswith("${") else escape(path)


def pop_choices(typed: Settings, project: Project) -> list[str]:
    """Hydra's overrides for the groups among the typed keys. Ours stay, to win over every file."""
    choices, folders = [], project.folders
    for key, value in list(typed.items()):
        group = key.lstrip("~").partition("@")[0]
        if key in GROUPS:
            # Files may depend on the choice, and an option that it replaces must go.
            typed[key] = value = value.removesuffix(".yaml") if isinstance(value, str) else value
            if folders.paths and key in PRESETS and isinstance(value, str):
                choices.append(f"{key}={as_text('', ids.short_name(value))}")
            elif folders.paths and value in project.options(key):
                choices.append(f"{key}={value}")
        elif group in (*GROUPS, *LAST_GROUPS) or (not is_known(group) and project.options(group)):
            del typed[key]
            if key.startswith("~"):
                choices.append(key)
            elif value is not None or key not in LAST_GROUPS:
                listed = key in LAST_GROUPS or key in project.compose().hydra["runtime"]["choices"]
                choices.append(f"{'' if listed else '+'}{key}={_option(group, value, project)}")
    return choices


def _option(group: str, value: Any, project: Project) -> str:
    """As it was typed, although `1` and `off` have been read as values."""
    for option in project.options(group):
        if str(value) in (option, f"{option}.yaml") or (meaning(option) is value is not None):
            return as_text("", option)
    if not isinstance(value, list):
        project.folders.find(group, value)
    return as_text("", value)


def read_settings(file: object, project: Project) -> Settings:
    if file is None:
        return {}
    settings, others, _ = project.folders.read(path := checked("config", file, rules.path))
    for key in others:
        raise UsageError(f"{path} has {key}, so give it as --config-dir FOLDER --config-name NAME.")
    return migration.completed(settings)


def defaults(
    env_id: str, algo: object, project: Project | None = None, preset: Settings | None = None
) -> Settings:
    """What a task and an algorithm bring with them. A preset serves every version of its task."""
    project = project or shipped()
    preset = _preset_for(env_id, project) | (preset or {})
    algo = algo or (None if preset else RECIPE)
    preset = _for_algorithm(preset, algo, project)
    recipe = _recipe(algo or preset.get("algo"), project)
    if "algo" in preset and algo in (None, preset["algo"]):  # Then it has tuned that recipe.
        tuned = {key: value for key, value in preset.items() if key != "algo"}
        recipe = overlaid(recipe, {"fit": []} | tuned)
    return DEFAULTS | preset | recipe | {"env.id": env_id}


def _preset_for(env_id: str, project: Project) -> Settings:
    presets, name = project.presets(), ids.short_name(env_id)
    if ids.names_code(env_id):  # A class named Hopper is not Gymnasium's.
        presets = [p for p in presets if _is_meant_for(p, env_id, project)]
    task = next((t for t in (name, name.rpartition("-v")[0]) if t in presets), None)
    return project.option("env", task) if task else {}


def _for_algorithm(preset: Settings, algo: object, project: Project) -> Settings:
    """A preset that is tuned for one algorithm may have other settings for the rest."""
    own = dict(preset)
    others = own.pop("otherwise", None)
    if not isinstance(others, dict | None):
        raise UsageError("A preset's otherwise is a section. Put settings under it, or remove it.")
    if others is None or algo in (None, own.get("algo")):
        return own
    task = {key: value for key, value in own.items() if key.startswith("env.")}
    return task | expand(flatten(others), project.option)


def overlaid(beneath: Settings, above: Settings) -> Settings:
    """Whoever sizes the networks sizes the critics too."""
    return beneath | ({"critic.hidden": None} if "networks.hidden" in above else {}) | above


def _is_meant_for(preset: str, env_id: str, project: Project) -> bool:
    """One of the user's own, or one that names the same package."""
    if project.folders.find("env", preset).parents[1] in project.folders.paths:
        return True
    package = str(project.option("env", preset).get("env.id", "")).rpartition(":")[0]
    return package == env_id.rpartition(":")[0]


def _recipe(algo: object, project: Project) -> Settings:
    """An option of the user's builds on the algorithm that it names."""
    own = project.option("algo", algo or DEFAULTS["algo"])
    return overlaid(shipped().option("algo", own.get("algo", DEFAULTS["algo"])), own)


def _beneath(
    named: Settings, asked: Settings, source: Checkpoint | None, trust: bool, project: Project
) -> Settings:
    """The presets, and above them the checkpoint of `init=` with its task and objective."""
    env, algo, preset = named.get("env.id"), named.get("algo"), {}
    if "env.id" in named:
        if checked("env", env, rules.text) in project.presets():
            preset = project.option("env", env)
        env = full_id(str(env), project)
    task = stored_task(source.config, env, asked, trust) if source else {}
    env = task.get("env.id") or env or DEFAULTS["env.id"]
    beneath = defaults(env, algo or (source and source.config.algo), project, preset)
    if source is None:
        return beneath
    theirs = source.config.settings()
    kept = list(_KEPT_BY_INIT)
    if is_same_task(source.config.env.id, env):
        kept.append("env.max_episode_steps")
    return beneath | task | {key: theirs[key] for key in kept} | {"alpha.value": source.alpha}


def full_id(env: str, project: Project | None = None) -> str:
    """Of what was typed. A preset knows the package behind `FetchPush` and `FetchPush-v4`."""
    project = project or shipped()
    task = env if env in project.presets() else env.rpartition("-v")[0]
    preset = project.option("env", task) if task in project.presets() else {}
    if "env.id" in preset and env == task:
        env = resolved(preset, {}, ["env.id"])["env.id"]
    elif str(preset.get("env.id")).endswith(f":{env}") and not is_registered(env):
        env = preset["env.id"]
    return resolve_id(env)


def _without_its_recipe(filed: Settings, other: object, project: Project) -> Settings:
    """A run's config.yaml spells its algorithm out, which would undo the choice of another."""
    usual = defaults(str((DEFAULTS | filed)["env.id"]), filed["algo"], project)
    recipes = _recipe(filed["algo"], project) | _recipe(other, project)
    spelt_out = filed.keys() >= recipes.keys()
    if not spelt_out:
        return filed
    chosen = ["fit", *filed.get("fit", ())]
    return {
        key: value
        for key, value in filed.items()
        if key not in chosen and not (key in recipes and value == usual.get(key))
    }


def _without(settings: Settings, removed: list[str]) -> Settings:
    return {
        k: v for k, v in settings.items() if not any(f"{k}.".startswith(f"{r}.") for r in removed)
    }


def _hydra_tree(
    composed: Composed, typed: Settings, number: int, sweep: Path | None
) -> dict[str, Any]:
    """What interpolations may read of Hydra's settings, as they are for this job."""
    hydra = composed.hydra
    naming = hydra["job"]["config"]["override_dirname"]
    shown = [k for k in sorted(typed) if k not in (*naming["exclude_keys"], "trust", "out")]
    texts = (escape(f"{key}{naming['kv_sep']}{as_text(key, typed[key])}") for key in shown)
    job = {"num": number, "id": str(number), "override_dirname": naming["item_sep"].join(texts)}
    place = "${hydra.sweep.dir},${hydra.sweep.subdir}" if sweep else "${hydra.run.dir}"
    choices = hydra["runtime"]["choices"] | {g: as_text(g, typed[g]) for g in GROUPS if g in typed}
    runtime = {"cwd": escape(str(Path.cwd())), "output_dir": f"${{sac.absolute:{place}}}"}
    return {
        "job": {key: hydra["job"][key] for key in ("name", "config_name", "env_set")} | job,
        "runtime": runtime | {"choices": each_text(choices, escape)},
        "run": hydra["run"],
        "sweep": hydra["sweep"] | ({"dir": escape(str(sweep))} if sweep else {}),
    }


def _refuse_unknown(
    keys: list[str], written: Settings, hydra: dict[str, Any], project: Project
) -> None:
    """A key of the user's own is a variable if some `${...}` reads it, and else a mistake."""
    for key in (key for key in keys if not is_known(key)):
        if not is_variable(key, references_in([written, hydra])):
            check_key(key, project.folders.origins.get(key))


def _refuse_idle(config: Config, typed: Settings, asked: Settings) -> None:
    """A file may hold settings for a part that the command line turns off."""

    def is_asked(key: str, switch: str) -> bool:
        given = typed if switch in typed else asked
        return key in given and given[key] != DEFAULTS[key]

    if not config.alpha.learned and is_asked("alpha.target_entropy", "alpha.learned"):
        raise NoEffect("alpha.target_entropy", "on a fixed alpha, only with alpha=learned")
    if not config.eval.episodes and is_asked("eval.seed", "eval.episodes"):
        raise NoEffect("eval.seed", "with eval.episodes=0, which never evaluates")
    if config.lr_decay.to is None and is_asked("lr_decay.steps", "lr_decay.to"):
        raise NoEffect("lr_decay.steps", "without lr_decay.to")
    if (config.lr_decay.to or 0) > config.lr and "lr_decay.to" in typed:
        raise NoEffect("lr_decay.to", f"above lr={config.lr}, since the rate never rises")
    for key in typed if not config.eval.episodes else ():
        if key.startswith(("eval.kwargs", "eval.metric")):
            raise NoEffect(key, "with eval.episodes=0, which never evaluates")
    if not config.her and is_asked("her_focus", "her"):
        raise NoEffect("her_focus", "with her=false, which relabels nothing")
    if not config.overlaps and typed.get("env.subprocesses"):
        raise NoEffect("env.subprocesses", "with one copy, which runs in this process")
