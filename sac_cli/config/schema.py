"""Every setting, once: its type, its rule, one line of help, and its default, which is the papers'.

Validation, `--help` and the table in docs/configuration.md all come from here.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Annotated, Any, NamedTuple

from sac_cli.config.metric import Metric, metric_name
from sac_cli.config.references import each_text, escape, unescape
from sac_cli.config.rules import (
    Rule,
    Wrapper,
    arguments,
    caption,
    checked,
    count,
    either,
    flag,
    names,
    number,
    one_of,
    one_or_several,
    optional,
    positive,
    some_of,
    text,
    widths,
    wrapper_list,
)
from sac_cli.errors import UsageError, did_you_mean

KWARGS, WRAPPERS, ENCODER = "env.kwargs", "env.wrappers", "networks.encoder"
ARGUMENTS = KWARGS, "eval.kwargs"  # Mappings whose entries are settings of their own.
WITH_REFERENCES = (*ARGUMENTS, WRAPPERS)  # See references.py.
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
        "critic.tail",
        "critic.layer_norm",
        "networks.batch_norm",
        "critic.batch_norm",
        "policy_tau",
    ),
    *("observation.history", "observation.critic_only", "observation.image_size"),
    "observation.images",
    *("normalise.observations", "normalise.rewards", "normalise.reward_offset"),
)

# With those, the settings that `init=` keeps unless they are typed: what the values are values of.
OBJECTIVE_KEYS = (
    "gamma",
    "reward_scale",
    "alpha.learned",
    "alpha.target_entropy",
    "alpha.entropy_per_action",
    "alpha.choice_entropy",
)


# Those for which runs/fitting.py has rules.
FITTABLE = (
    *("networks.hidden", "critic.hidden", "gamma", "n_step"),
    *("noise_correlation", "warmup_steps"),
)

COMMAND_LINE_ONLY = (
    *("out", "resume", "config", "jobs", "experiment", "trust"),
    *("search", "leaders", "fresh_seeds"),
)

_FRACTION = number("a number from 0 to 1", lambda x: 0 <= x <= 1)
_SHARE = number("a number above 0 and at most 1", lambda x: 0 < x <= 1)
_BELOW_ONE = number("at least 0 and below 1", lambda x: 0 <= x < 1)
_NOT_NEGATIVE = number("a number, 0 or more", lambda x: x >= 0)
_AUTO_FLAG = either(flag, one_of("auto"))
_ALGOS, _BACKENDS = one_of("sac_v1", "sac_v2", "sac_plus"), one_of("auto", "fused", "torch")


@dataclass(frozen=True)
class EnvConfig:
    id: Annotated[str, text, "An id, module:Id, module:Class or file.py:Class"] = "Pendulum-v1"
    kwargs: Annotated[
        dict[str, Any], arguments, "Its constructor's arguments, as env.kwargs.NAME"
    ] = field(default_factory=dict)
    max_episode_steps: Annotated[
        int | None, optional(count(1)), "The time limit; null keeps its own"
    ] = None
    action_repeat: Annotated[int, count(1, 10_000), "Simulator steps for each action"] = 1
    wrappers: Annotated[tuple[Wrapper, ...], wrapper_list, "Put around it, in this order"] = ()
    num: Annotated[int, count(1, 1024), "Copies that collect side by side"] = 1
    subprocesses: Annotated[bool, flag, "With several copies, a process for each"] = True
    log_info: Annotated[
        tuple[str, ...], names, "Of info: NAME is summed; last:NAME, mean:NAME"
    ] = ()


@dataclass(frozen=True)
class ObservationConfig:
    history: Annotated[int, count(1, 1000), "Observations that the policy sees at once"] = 1
    critic_only: Annotated[tuple[str, ...], names, "Keys of a Dict that it never sees"] = ()
    images: Annotated[
        bool | str | tuple[str, ...],
        either(_AUTO_FLAG, names),
        "Which parts are pictures: true, false or keys",
    ] = "auto"
    image_size: Annotated[int, count(4, 1024), "Images are scaled down to this side"] = 32


@dataclass(frozen=True)
class NetworksConfig:
    hidden: Annotated[tuple[int, ...], widths, "The hidden layers' widths"] = (256, 256)
    activation: Annotated[
        str, one_of(*ACTIVATIONS), "relu, which is fastest, tanh, elu or silu"
    ] = "relu"
    batch_norm: Annotated[bool, flag, "Batch normalisation in the policy"] = False
    encoder: Annotated[
        str | None, optional(text), "file.py:Class: a torch module before the layers"
    ] = None


@dataclass(frozen=True)
class CriticConfig:
    hidden: Annotated[
        tuple[int, ...] | None, optional(widths), "Q's and V's widths, if not the policy's"
    ] = None
    bins: Annotated[
        int | None, optional(count(2, 1024)), "Categorical critics; needs normalise.rewards"
    ] = None
    tail: Annotated[bool, flag, "The lowest bins widen, to hold rare huge losses"] = True
    layer_norm: Annotated[bool, flag, "Layer normalisation in Q and V"] = False
    batch_norm: Annotated[bool, flag, "Batch normalisation in Q and V"] = False


@dataclass(frozen=True)
class NormaliseConfig:
    observations: Annotated[bool, flag, "By their running mean and deviation"] = False
    rewards: Annotated[bool, flag, "So that the largest return so far is 400"] = False
    reward_offset: Annotated[bool, flag, "With that, take out a constant that is idle"] = False


@dataclass(frozen=True)
class AlphaConfig:
    learned: Annotated[bool, flag, "Adjust the temperature to meet the target"] = True
    value: Annotated[float, _NOT_NEGATIVE, "The temperature, fixed or at the start"] = 1.0
    target_entropy: Annotated[
        float | None, optional(number("a number")), "In nats; null follows the next"
    ] = None
    entropy_per_action: Annotated[
        float, number("a number"), "That target, for each continuous action"
    ] = -1.0
    choice_entropy: Annotated[float, _BELOW_ONE, "For n choices, as a share of ln n"] = 0.3


@dataclass(frozen=True)
class LrDecayConfig:
    to: Annotated[float | None, optional(_NOT_NEGATIVE), "The learning rate falls to this"] = None
    steps: Annotated[
        int | None, optional(count(1)), "In so many steps after the warm-up; null is all"
    ] = None


@dataclass(frozen=True)
class EvalConfig:
    every: Annotated[int, count(0), "Steps between evaluations; 0 only at the end"] = 10_000
    episodes: Annotated[int, count(0), "Episodes in each; 0 never evaluates"] = 10
    seed: Annotated[int | None, optional(count(0)), "Fixes their starts; null follows seed"] = 0
    kwargs: Annotated[
        dict[str, Any], arguments, "Arguments that differ there, as eval.kwargs.NAME"
    ] = field(default_factory=dict)
    metric: Annotated[str, metric_name, "What the best checkpoint is judged by"] = "return"


@dataclass(frozen=True)
class StopConfig:
    at_return: Annotated[
        float | None, optional(number("a number")), "Finish at an evaluation that reaches this"
    ] = None
    at_success: Annotated[float | None, optional(_SHARE), "The same for its success rate"] = None
    after_minutes: Annotated[
        float | None, optional(positive), "Finish after so much training in all"
    ] = None


@dataclass(frozen=True)
class LogConfig:
    every: Annotated[int, count(1), "Steps between rows of metrics.csv"] = 1_000


@dataclass(frozen=True)
class SaveConfig:
    every: Annotated[int, count(1), "Steps between saves, or five minutes"] = 50_000


@dataclass(frozen=True)
class Config:
    env: EnvConfig = field(default_factory=EnvConfig)
    observation: ObservationConfig = field(default_factory=ObservationConfig)
    algo: Annotated[str, _ALGOS, "sac_v1 (with V), sac_v2 or sac_plus"] = "sac_v1"
    fit: Annotated[
        tuple[str, ...], some_of(*FITTABLE), "What the run chooses to suit its task"
    ] = ()
    networks: NetworksConfig = field(default_factory=NetworksConfig)
    critic: CriticConfig = field(default_factory=CriticConfig)
    normalise: NormaliseConfig = field(default_factory=NormaliseConfig)
    alpha: AlphaConfig = field(default_factory=AlphaConfig)
    gamma: Annotated[float, _FRACTION, "The discount of future rewards"] = 0.99
    n_step: Annotated[
        int | tuple[int, ...],
        one_or_several(count(1, 1000)),
        "Rewards summed before Q takes over; a list mixes",
    ] = 1
    tau: Annotated[float, _SHARE, "How far the target networks move"] = 0.005
    target_interval: Annotated[int, count(1), "Updates between those moves"] = 1
    policy_interval: Annotated[int, count(1), "Updates of the critics for one of the policy"] = 1
    policy_tau: Annotated[
        float | None, optional(_SHARE), "Act with an average that moves this far"
    ] = None
    lr: Annotated[float, positive, "Adam's learning rate"] = 3e-4
    lr_decay: LrDecayConfig = field(default_factory=LrDecayConfig)
    batch_size: Annotated[int, count(1), "Transitions in an update"] = 256
    buffer_size: Annotated[int, count(1), "Transitions kept for replay"] = 1_000_000
    reward_scale: Annotated[float, positive, "A factor on the rewards that are learned"] = 1.0
    total_steps: Annotated[int, count(1), "Transitions, summed over the copies"] = 100_000
    warmup_steps: Annotated[int, count(0), "First steps: random actions, no updates"] = 1_000
    updates_per_step: Annotated[float, positive, "For each later one; may be a fraction"] = 1.0
    noise_correlation: Annotated[
        float | tuple[float, ...],
        one_or_several(_BELOW_ONE),
        "Of exploration, from step to step; a list mixes",
    ] = 0.0
    her: Annotated[bool | str, _AUTO_FLAG, "Relabel goals in hindsight; auto if there are any"] = (
        "auto"
    )
    her_focus: Annotated[
        float,
        number("a number from 0 to 0.8", lambda x: 0 <= x <= 0.8),
        "Share drawn before a goal moves; 0 is plain HER",
    ] = 0.5
    demos: Annotated[str | None, optional(text), "A Minari dataset for half of each batch"] = None
    update_timing: Annotated[
        str, one_of("step", "overlap", "episode"), "step, episode, or overlap with the next step"
    ] = "step"
    init: Annotated[str | None, optional(text), "A checkpoint or run to start from"] = None
    seed: Annotated[int, count(0), "Seeds every random stream"] = 0
    device: Annotated[str, text, "A torch device: cpu, cuda, cuda:1, mps"] = "cpu"
    backend: Annotated[str, _BACKENDS, "fused or torch; auto is fused on a CPU"] = "auto"
    threads: Annotated[int, count(1, 1024), "For an update; fused uses up to two"] = 1
    eval: EvalConfig = field(default_factory=EvalConfig)
    log: LogConfig = field(default_factory=LogConfig)
    save: SaveConfig = field(default_factory=SaveConfig)
    stop: StopConfig = field(default_factory=StopConfig)
    name: Annotated[str | None, optional(caption), "A label for the run or the sweep"] = None
    track: Annotated[str | None, optional(one_of("wandb", "mlflow")), "wandb or mlflow"] = None

    def __post_init__(self) -> None:
        for section in ("env", "eval"):
            for name, value in getattr(self, section).kwargs.items():
                if _has_nan(value):
                    raise UsageError(f"{section}.kwargs.{name} is {value}. Give it a number.")
        self._check_evaluation()
        for key, needed in (("batch_size", self.batch_size), ("env.num", self.env.num)):
            if needed > self.buffer_size:
                raise UsageError(
                    f"{key}={needed} is larger than buffer_size={self.buffer_size}. "
                    f"Lower {key} or raise buffer_size."
                )
        if (needed := self.observation.history * self.env.num) > self.buffer_size:
            raise UsageError(
                f"observation.history={self.observation.history} does not fit in the buffer. "
                f"Raise buffer_size to well over {needed}."
            )
        if self.update_timing == "episode" and self.env.num > 1:
            raise UsageError(
                "update_timing=episode is for one machine, and copies are never all between "
                "episodes. Leave it out, or set env.num=1."
            )
        if (self.networks.batch_norm or self.critic.batch_norm) and self.batch_size < 2:
            raise UsageError("Batch normalisation needs a batch. Raise batch_size to 2 or more.")
        if self.demos and self.batch_size < 2:
            raise UsageError("demos= fills half of each batch. Raise batch_size to 2 or more.")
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

    def _check_evaluation(self) -> None:
        name = self.metric.name
        if name.startswith("info/") and (entry := name[5:]) not in self.env.log_info:
            raise UsageError(
                f"eval.metric={self.eval.metric} needs that entry logged. Add it: "
                f"env.log_info=[{','.join((*self.env.log_info, entry))}]"
            )
        for key in ("at_return", "at_success"):
            if getattr(self.stop, key) is not None and not (self.eval.episodes and self.eval.every):
                raise UsageError(
                    f"stop.{key} is judged at evaluations. Raise eval.every or eval.episodes."
                )
        if self.eval.kwargs and self.update_timing == "episode":
            raise UsageError(
                "With update_timing=episode there is only one instance, so eval.kwargs cannot "
                "apply. Leave one of them out."
            )

    @property
    def metric(self) -> Metric:
        return Metric.parse(self.eval.metric)

    @property
    def return_lengths(self) -> tuple[int, ...]:
        return self.n_step if isinstance(self.n_step, tuple) else (self.n_step,)

    @property
    def noise_correlations(self) -> tuple[float, ...]:
        given = self.noise_correlation
        return given if isinstance(given, tuple) else (given,)

    @property
    def overlaps(self) -> bool:
        """Copies do so wherever they run, so that `env.subprocesses` never changes a result."""
        return self.env.num > 1 or self.update_timing == "overlap"

    @property
    def in_subprocesses(self) -> bool:
        return self.overlaps and self.env.subprocesses

    @property
    def workers(self) -> int:
        return self.env.num * self.in_subprocesses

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
        return Config.from_dict(outside_references(flatten(data), unescape))

    def to_stored(self) -> dict[str, Any]:
        """With a literal `${` escaped, so that `config=` reads a run's file as it was meant."""
        stored = self.to_dict()
        for key, value in stored.items():
            inner = value.items() if key in SECTIONS else ()
            kept = {name: item for name, item in inner if f"{key}.{name}" in WITH_REFERENCES}
            stored[key] = each_text(value, escape) | kept if kept else each_text(value, escape)
        return stored

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_with_lists)

    def settings(self) -> Settings:
        return flatten(self.to_dict())


def outside_references(settings: Settings, change: Callable[[str], str]) -> Settings:
    return {
        key: value if key.startswith(WITH_REFERENCES) else each_text(value, change)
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
    for name in (each.name for each in fields(section)):
        key, kind = prefix + name, section.__annotations__[name]
        if is_dataclass(kind):
            values[name] = build(kind, data.get(name, {}), key + ".")
        elif name in data or key in ARGUMENTS:
            values[name] = checked(key, data.get(name, {}), kind.__metadata__[0])
        else:
            raise UsageError(f"The setting {key} is missing.")
    return section(**values)


class Setting(NamedTuple):
    key: str
    rule: Rule
    help: str
    default: Any


def _declared(section: Any, prefix: str = "") -> Iterator[Setting]:
    for name, value in vars(section).items():
        if is_dataclass(value):
            yield from _declared(value, f"{prefix}{name}.")
        else:
            rule, line = type(section).__annotations__[name].__metadata__
            yield Setting(
                prefix + name, rule, line, list(value) if isinstance(value, tuple) else value
            )


SETTINGS = tuple(_declared(Config()))
KEYS = tuple(setting.key for setting in SETTINGS)
DEFAULTS: Settings = {s.key: s.default for s in SETTINGS if s.key not in ARGUMENTS}
SECTIONS = frozenset(key.partition(".")[0] for key in KEYS if "." in key)

_COUNTS = {"total_steps", "warmup_steps", "buffer_size", "batch_size", "target_interval"}
_COUNTS |= {"every", "episodes", "max_episode_steps", "steps"}

# What users of Stable-Baselines3 and CleanRL will try first.
_OTHER_NAMES = {
    "learning_rate": "lr",
    "total_timesteps": "total_steps",
    "steps": "total_steps",
    "learning_starts": "warmup_steps",
    "gradient_steps": "updates_per_step",
    "ent_coef": "alpha",
    "net_arch": "networks.hidden",
    "controller": "demos",
    "n_steps": "n_step",
    "activation_fn": "networks.activation",
    "frame_stack": "observation.history",
    "features_extractor_class": "networks.encoder",
    "env_wrapper": WRAPPERS,
    "frame_skip": "env.action_repeat",
    "n_timesteps": "total_steps",
    "n_envs": "env.num",
    "num_envs": "env.num",
}


def check_count_spelling(key: str, text: str) -> None:
    """`100.000` is a hundred to Python, and a hundred thousand to half the world."""
    if key.rpartition(".")[2] in _COUNTS and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise UsageError(f"{key} is {text}, which is ambiguous. Write {text.replace('.', '_')}.")


def is_known(key: str) -> bool:
    return key in KEYS or key.startswith(tuple(f"{each}." for each in ARGUMENTS))


def check_key(key: str, file: object = None) -> None:
    if is_known(key):
        return
    where = f"{file}: " if file else ""
    if key in SECTIONS:
        inside = ", ".join(known for known in KEYS if known.startswith(key + "."))
        raise UsageError(f"{where}{key} is a section, not a setting. Set one of {inside}.")
    known_as = _OTHER_NAMES | {known.rpartition(".")[2]: known for known in reversed(KEYS)}
    hint = did_you_mean(known_as.get(key, key), (*KEYS, *SECTIONS, *COMMAND_LINE_ONLY))
    hint = hint or " A key of your own must be read by some ${...}."
    raise UsageError(f"{where}Unknown setting {key}.{hint} sac-train --help lists the settings.")


def flatten(data: Mapping[Any, Any], prefix: str = "") -> Settings:
    """Nested settings as dotted ones. Each argument of a constructor stays one value."""
    settings: Settings = {}
    for name, value in data.items():
        key = f"{prefix}{name}"
        opens = isinstance(value, Mapping) and (key in SECTIONS or key in ARGUMENTS)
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
