"""Configs as a user would type them."""

from collections.abc import Iterable, Sequence

from sac_cli.config import Config
from sac_cli.config.references import each_text, escape
from sac_cli.config.schema import DEFAULTS, Settings
from sac_cli.hydra_app.layers import defaults
from sac_cli.hydra_app.overrides import as_text, command
from sac_cli.hydra_app.project import shipped

_TARGETS = {"alpha.entropy_per_action", "alpha.choice_entropy"}


def typed_form(settings: Settings) -> Settings:
    """With the shorthands `env=ID` and `alpha=0.2` or `alpha=learned`."""
    rest = dict(settings)
    typed = {"env": rest.pop("env.id"), "algo": rest.pop("algo")}
    usual = shipped().option("alpha", "learned")
    if rest.pop("alpha.learned"):
        typed["alpha"] = "learned"
    else:
        typed["alpha"] = rest.pop("alpha.value")
    for key in usual.keys() & rest:
        if rest[key] == usual[key] and not rest["init"]:
            del rest[key]
    return typed | rest


def differences(settings: Sequence[Settings]) -> list[Settings]:
    """Of each, the settings in which they do not all agree."""
    keys = dict.fromkeys(key for one in settings for key in one)
    differing = [key for key in keys if len({repr(one.get(key, ...)) for one in settings}) > 1]
    return [{key: one[key] for key in differing if key in one} for one in settings]


def without_algorithm_defaults(
    settings: Sequence[Settings], configs: Sequence[Config]
) -> list[Settings]:
    """Where algorithms differ, leave out the settings that come with the word `algo=sac_plus`."""
    if len(algos := {config.algo for config in configs}) == 1:
        return list(settings)
    recipes = {key for algo in algos for key in shipped().option("algo", algo)} - {"algo"}
    recipes |= {key for config in configs for key in config.fit}
    return differences(
        [
            {key: value for key, value in one.items() if key not in recipes}
            | {key: value for key, value in changes(config).items() if key in recipes}
            for one, config in zip(settings, configs, strict=True)
        ]
    )


def shown(key: str, value: object) -> str:
    """For reading, not for pasting: text is not quoted, and a file's path is shortened."""
    if key == "env" and ".py:" in str(value):
        return "/".join(str(value).split("/")[-2:])
    if isinstance(value, float):
        return repr(float(f"{value:.6g}")).removesuffix(".0")
    return value if isinstance(value, str) else as_text(key, value)


def label(settings: Settings) -> str:
    return " ".join(f"{key}={shown(key, value)}" for key, value in settings.items())


def changes(config: Config) -> Settings:
    """What has to be typed to get this config, the seed aside."""
    ours, usual = typed_form(config.settings()), typed_form(defaults(config.env.id, config.algo))
    if usual["lr_decay.steps"] is None and config.lr_decay.to is not None:
        usual["lr_decay.steps"] = config.total_steps - config.warmup_steps
    if config.lr_decay.to is None:
        usual["lr_decay.steps"] = None
    if ours["networks.hidden"] != usual["networks.hidden"]:
        usual["critic.hidden"] = None
    needed = {"env", *usual["fit"]}  # What is not typed of those, the run would choose.
    if "networks.hidden" not in config.fit and config.critic.hidden is None:
        needed.discard("critic.hidden")
    if {DEFAULTS["algo"], defaults(config.env.id, None)["algo"]} != {config.algo}:
        needed.add("algo")
    if any(ours.get(key) != usual.get(key) for key in ours | usual if key.startswith("alpha")):
        needed |= {key for key in ours if key.startswith("alpha")} - _TARGETS
    if config.init:  # They would else come from the checkpoint.
        needed |= {"gamma", "reward_scale", *(key for key in ours if key.startswith("alpha"))}
        needed -= set() if config.alpha.learned else {"alpha.target_entropy", *_TARGETS}
    return {
        key: value
        for key, value in ours.items()
        if key not in ("seed", "fit", *config.fit)
        and (key in needed or value != usual.get(key, ...))
    }


def repeat_command(config: Config, seeds: Iterable[int]) -> str:
    texts = {
        key: as_text(key, each_text(value, escape) if key == "env.log_info" else value)
        for key, value in changes(config).items()
    }
    texts["seed"] = ",".join(map(str, seeds))
    return command("sac-train", texts, ["-m"] if "," in texts["seed"] else [])
