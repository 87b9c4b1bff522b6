"""Every setting with its rule. The defaults, and what each setting means, are in `configs/`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Annotated, Any

from sac_cli.config.references import each_text, escape, unescape
from sac_cli.config.rules import (
    arguments,
    checked,
    count,
    flag,
    names,
    number,
    one_of,
    optional,
    positive,
    text,
    widths,
)
from sac_cli.errors import UsageError, did_you_mean

KWARGS = "env.kwargs"
ACTIVATIONS = ("relu", "tanh", "elu", "silu")

# Settings by their dotted keys, as on the command line.
Settings = dict[str, Any]

# The settings that decide which weights there are and what they mean.
AGENT_KEYS = (
    *(
        "algo",
        "networks.hidden",
        "networks.activation",
        "critic.hidden",
        "critic.bins",
        "critic.layer_norm",
    ),
    *("normalise.observations", "normalise.rewards"),
)

# With those, the settings that `init=` keeps unless they are typed: what the values are values of.
OBJECTIVE_KEYS = ("gamma", "reward_scale", "alpha.learned", "alpha.target_entropy")


@dataclass(frozen=True)
class EnvConfig:
    id: Annotated[str, text]
    kwargs: Annotated[dict[str, Any], arguments]  # Their text is as references.py describes.
    max_episode_steps: Annotated[int | None, optional(count(1))]
    num: Annotated[int, count(1, 1024)]
    subprocesses: Annotated[bool, flag]
    log_info: Annotated[tuple[str, ...], names]

    @property
    def in_subprocesses(self) -> bool:
        return self.num > 1 and self.subprocesses


@dataclass(frozen=True)
class NetworksConfig:
    hidden: Annotated[tuple[int, ...], widths]
    activation: Annotated[str, one_of(*ACTIVATIONS)]


@dataclass(frozen=True)
class CriticConfig:
    hidden: Annotated[tuple[int, ...] | None, optional(widths)]
    bins: Annotated[int | None, optional(count(2, 1024))]
    layer_norm: Annotated[bool, flag]


@dataclass(frozen=True)
class NormaliseConfig:
    observations: Annotated[bool, flag]
    rewards: Annotated[bool, flag]


@dataclass(frozen=True)
class AlphaConfig:
    learned: Annotated[bool, flag]
    value: Annotated[float, number("a number, 0 or more", lambda x: x >= 0)]
    target_entropy: Annotated[float | None, optional(number("a number, or null"))]

    def target(self, action_size: int) -> float:
        return -float(action_size) if self.target_entropy is None else self.target_entropy


@dataclass(frozen=True)
class EvalConfig:
    every: Annotated[int, count(0)]
    episodes: Annotated[int, count(0)]
    seed: Annotated[int | None, optional(count(0))]


@dataclass(frozen=True)
class Interval:
    every: Annotated[int, count(1)]


@dataclass(frozen=True)
class Config:
    env: EnvConfig
    algo: Annotated[str, one_of("sac_v1", "sac_v2", "sac_plus")]
    networks: NetworksConfig
    critic: CriticConfig
    normalise: NormaliseConfig
    alpha: AlphaConfig
    gamma: Annotated[float, number("a number from 0 to 1", lambda x: 0 <= x <= 1)]
    n_step: Annotated[int, count(1, 1000)]
    tau: Annotated[float, number("a number above 0 and at most 1", lambda x: 0 < x <= 1)]
    target_interval: Annotated[int, count(1)]
    lr: Annotated[float, positive]
    batch_size: Annotated[int, count(1)]
    buffer_size: Annotated[int, count(1)]
    reward_scale: Annotated[float, positive]
    total_steps: Annotated[int, count(1)]
    warmup_steps: Annotated[int, count(0)]
    updates_per_step: Annotated[float, positive]
    noise_correlation: Annotated[float, number("at least 0 and below 1", lambda x: 0 <= x < 1)]
    init: Annotated[str | None, optional(text)]
    seed: Annotated[int, count(0)]
    device: Annotated[str, text]
    backend: Annotated[str, one_of("auto", "fused", "torch")]
    threads: Annotated[int, count(1, 1024)]
    eval: EvalConfig
    log: Interval
    save: Interval

    def __post_init__(self) -> None:
        for name, value in self.env.kwargs.items():
            if _has_nan(value):
                raise UsageError(f"env.kwargs.{name} is {value}. Give it a number.")
        for key, needed in (("batch_size", self.batch_size), ("env.num", self.env.num)):
            if needed > self.buffer_size:
                raise UsageError(
                    f"{key}={needed} is larger than buffer_size={self.buffer_size}. "
                    f"Lower {key} or raise buffer_size."
                )
        if self.alpha.learned and self.alpha.value == 0:
            raise UsageError(
                "alpha.value=0 cannot start a learned alpha, which is kept as a logarithm. "
                "Start above 0, or fix it at 0 with alpha=0."
            )
        if self.critic.bins and not self.normalise.rewards:
            raise UsageError(
                f"critic.bins={self.critic.bins} needs normalise.rewards=true, which keeps returns "
                "within the bins. Turn that on, or set critic.bins=null."
            )

    @property
    def buffer_rows(self) -> int:
        """In whole turns of the copies. A run shorter than its buffer reserves what it can fill."""
        copies = self.env.num
        return copies * min(self.buffer_size // copies, -(-self.total_steps // copies))

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "Config":
        """Check nested or dotted settings, which must be complete."""
        settings = flatten(data)
        for key in settings:
            check_key(key)
        config: Config = build(Config, nest(settings))
        return config

    @staticmethod
    def from_stored(data: Mapping[str, Any]) -> "Config":
        """The inverse of `to_stored`. Nothing is resolved."""
        return Config.from_dict(_outside_kwargs(flatten(data), unescape))

    def to_stored(self) -> dict[str, Any]:
        """With a literal `${` escaped, so that `config=` reads a run's file as it was meant."""
        stored = self.to_dict()
        return dict(each_text(stored, escape)) | {"env": _outside_kwargs(stored["env"], escape)}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_with_lists)

    def settings(self) -> Settings:
        return flatten(self.to_dict())


def _outside_kwargs(settings: Settings, change: Callable[[str], str]) -> Settings:
    return {
        key: value if key.startswith((KWARGS, "kwargs")) else each_text(value, change)
        for key, value in settings.items()
    }


def _has_nan(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_nan, value.values() if isinstance(value, dict) else value))
    return str(value).lower() == "nan"  # To YAML, `nan` without a dot is text.


def _with_lists(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in items}


def build(section: Any, data: dict[str, Any], prefix: str = "") -> Any:
    """A dataclass from nested data, each field checked by the rule that it is annotated with."""
    values = {}
    for field in fields(section):
        key, kind = prefix + field.name, section.__annotations__[field.name]
        if is_dataclass(kind):
            values[field.name] = build(kind, data.get(field.name, {}), key + ".")
        elif field.name in data or key == KWARGS:
            values[field.name] = checked(key, data.get(field.name, {}), kind.__metadata__[0])
        else:
            raise UsageError(f"The setting {key} is missing.")
    return section(**values)


def _keys(section: Any, prefix: str = "") -> Iterator[str]:
    for field in fields(section):
        if is_dataclass(field.type):
            yield from _keys(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name


KEYS = tuple(_keys(Config))
SECTIONS = frozenset(key.partition(".")[0] for key in KEYS if "." in key)

_COUNTS = {"total_steps", "warmup_steps", "buffer_size", "batch_size", "target_interval"}
_COUNTS |= {"every", "episodes", "max_episode_steps"}

# What users of Stable-Baselines3 and CleanRL will try first.
_OTHER_NAMES = {
    "learning_rate": "lr",
    "total_timesteps": "total_steps",
    "steps": "total_steps",
    "learning_starts": "warmup_steps",
    "gradient_steps": "updates_per_step",
    "ent_coef": "alpha",
    "net_arch": "networks.hidden",
    "n_steps": "n_step",
    "activation_fn": "networks.activation",
    "n_envs": "env.num",
    "num_envs": "env.num",
}


def check_count_spelling(key: str, text: str) -> None:
    """`100.000` is a hundred to Python, and a hundred thousand to half the world."""
    if key.rpartition(".")[2] in _COUNTS and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise UsageError(f"{key} is {text}, which is ambiguous. Write {text.replace('.', '_')}.")


def check_key(key: str) -> None:
    if key in KEYS or key.startswith(KWARGS + "."):
        return
    if key in SECTIONS:
        inside = ", ".join(known for known in KEYS if known.startswith(key + "."))
        raise UsageError(f"{key} is a section, not a setting. Set one of {inside}.")
    known_as = _OTHER_NAMES | {known.rpartition(".")[2]: known for known in reversed(KEYS)}
    others = ("algo", "experiment", "out", "resume", "config", "jobs", "trust")
    hint = did_you_mean(known_as.get(key, key), (*KEYS, *SECTIONS, *others))
    raise UsageError(f"Unknown setting {key}.{hint} sac-train --help lists the settings.")


def flatten(data: Mapping[Any, Any], prefix: str = "") -> Settings:
    """Nested settings as dotted ones. Each argument in `env.kwargs` stays one value."""
    settings: Settings = {}
    for name, value in data.items():
        key = f"{prefix}{name}"
        opens = isinstance(value, Mapping) and (key in SECTIONS or key == KWARGS)
        for inner, item in (flatten(value, key + ".") if opens else {key: value}).items():
            if inner in settings:
                raise UsageError(f"{inner} is set twice. Keep one of the two.")
            settings[inner] = item
    return settings


def nest(settings: Settings) -> dict[str, Any]:
    """Dotted settings as nested ones."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        *parents, name = key.split(".")
        level = nested
        for parent in parents:
            inner = level.get(parent, {})
            if not isinstance(inner, dict):
                raise UsageError(f"{key} cannot be set, since {parent} is {inner!r}. Set only one.")
            level[parent] = dict(inner)
            level = level[parent]
        level[name] = value
    return nested
