"""From an id to an environment."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs import registration

from sac_cli.config import Config, EnvConfig, ObservationConfig
from sac_cli.config.references import looked_up, with_index
from sac_cli.config.schema import WRAPPERS
from sac_cli.envs import ids
from sac_cli.envs.faults import GYMNASIUM_API, OLD_API, users_code
from sac_cli.envs.importing import import_file, import_module
from sac_cli.envs.layers import layers_of
from sac_cli.envs.mujoco_warnings import catch_mujoco_warnings
from sac_cli.envs.repeat import RepeatAction
from sac_cli.envs.spaces import Spaces
from sac_cli.envs.spaces.observations import ObservationSpec
from sac_cli.envs.wrappers import wrapper_maker
from sac_cli.errors import UsageError, did_you_mean, missing_extra

Env = gym.Env[Any, Any]
EnvFunction = Callable[..., Env]


@dataclass(frozen=True)
class Task:
    """All that it takes to make an instance of the environment."""

    env: EnvConfig
    observation: ObservationConfig
    function: EnvFunction | None = None  # If `train` was given one.
    index: int = 0  # Of the instance, for `${sac.index:}`.
    trained_on: ObservationSpec | None = None  # If stored networks are to act in it.

    @staticmethod
    def of(
        config: Config, function: EnvFunction | None = None, trained_on: Spaces | None = None
    ) -> "Task":
        observation = trained_on.observation if trained_on else None
        return Task(config.env, config.observation, function, trained_on=observation)

    def with_arguments(self, kwargs: dict[str, Any]) -> "Task":
        return replace(self, env=replace(self.env, kwargs=_merged(self.env.kwargs, kwargs)))


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def resolve_id(env_id: str) -> str:
    """The one spelling of an id: with its version, or its file's full path. Imports nothing."""
    if env_id.endswith(".py"):
        raise UsageError(f"Name the class or function in the file too: env={env_id}:ClassName")
    return ids.with_full_path(env_id) if ids.names_code(env_id) else _registered(env_id).id


def is_registered(env_id: str) -> bool:
    return env_id in gym.registry


def registered_arguments(env_id: str) -> dict[str, Any]:
    """Those that the id's registration gives its constructor."""
    spec = gym.registry.get(env_id.rpartition(":")[2])
    return dict(spec.kwargs) if spec else {}


def spec_for_others(env: Env, time_limit: int | None) -> registration.EnvSpec | None:
    """From which `gymnasium.make` makes this environment again, or None if there is none."""
    if env.spec is None or not isinstance(env.spec.entry_point, str):
        return None
    wrappers = [each for each in env.spec.additional_wrappers if each.name != _FreshWorld.__name__]
    spec = replace(
        env.spec,
        kwargs={name: value for name, value in env.spec.kwargs.items() if name != "render_mode"},
        max_episode_steps=time_limit or env.spec.max_episode_steps,
        additional_wrappers=tuple(wrappers),
    )
    try:
        spec.to_json()
    except (TypeError, ValueError):  # An argument is a function or an array.
        return None
    return None if any(wrapper.kwargs is None for wrapper in wrappers) else spec


def _versions(env_id: str) -> list[registration.EnvSpec]:
    return [s for s in gym.registry.values() if env_id in (s.id, s.id.rpartition("-v")[0])]


def _registered(env_id: str) -> registration.EnvSpec:
    versions = _versions(env_id)
    if not versions:
        raise UsageError(
            f"Unknown environment {env_id}.{did_you_mean(env_id, gym.registry)} For one that a "
            "package registers write env=module:Id, and for your own env=file.py:Class."
        )
    return gym.registry.get(env_id) or max(versions, key=lambda spec: spec.version or 0)


def portable_spec(env_id: str) -> registration.EnvSpec | None:
    """What a new process needs to know an id that this one may have registered."""
    spec = gym.registry.get(env_id)
    if spec and str(spec.entry_point).startswith("__main__:"):
        creator: Any = registration.load_env_creator(str(spec.entry_point))
        return replace(spec, entry_point=creator)
    return spec


def register(spec: registration.EnvSpec | None) -> None:
    if spec:
        gym.registry[spec.id] = spec


def env_maker(task: Task) -> Callable[[], Env]:
    """Imports what the id names, and returns what makes the environment."""
    catch_mujoco_warnings()
    config, function = task.env, task.function
    module, _, name = config.id.rpartition(":")
    if located := ids.file_and_name(config.id):
        function = _from_file(*located)
    elif ids.is_function(config.id):
        if function is None:
            raise ids.not_permitted([config.id])
    elif module:
        function = _from_module(module, name)
    kwargs = with_index(looked_up(config.kwargs), task.index)
    entries = with_index(looked_up(list(config.wrappers), WRAPPERS), task.index)
    wrappers = [wrapper_maker(entry, config.id) for entry in entries]
    return partial(_make, replace(config, kwargs=kwargs), function, wrappers)


def _make(
    config: EnvConfig, function: EnvFunction | None, wrappers: list[Callable[[Env], Env]]
) -> Env:
    """The user's environment in its time limit, then its repeated actions, then its wrappers."""
    env = _call(function, config) if function else _make_registered(config)
    if not isinstance(env, gym.Env):
        raise _not_an_environment(config.id, env)
    if type(env.unwrapped).__module__ == "gymnasium.envs.box2d.bipedal_walker":
        env = _FreshWorld(env)
    if config.max_episode_steps is not None:
        env = _with_time_limit(env, config.max_episode_steps)
    if config.action_repeat > 1:
        env = RepeatAction(env, config.action_repeat)
    with ExitStack() as unfinished:
        unfinished.callback(env.close)
        for wrap in wrappers:
            env = wrap(env)
        unfinished.pop_all()
    return env


def _not_an_environment(env_id: str, made: Any) -> UsageError:
    kind = type(made).__name__
    if hasattr(made, "num_envs"):  # Gymnasium's, Stable-Baselines3's and EnvPool's all have it.
        return UsageError(
            f"{kind} is a vector environment, which steps a batch of environments, and sac-cli "
            "takes a single one. Return one gymnasium.Env, and ask for copies with env.num=N."
        )
    if hasattr(made, "possible_agents"):
        return UsageError(
            f"{kind} has several agents, and SAC trains one. Wrap it as a gymnasium.Env."
        )
    if any(base.__module__.startswith("gym.") for base in type(made).__mro__):
        return UsageError(OLD_API.format(f"{kind} is not a gymnasium.Env"))
    if hasattr(made, "step"):
        return UsageError(f"{kind} does not derive from gymnasium.Env. {GYMNASIUM_API}")
    return UsageError(f"{env_id} must give a gymnasium.Env, not a {kind}.")


class _FreshWorld(gym.Wrapper[Any, Any, Any, Any]):
    """BipedalWalker keeps its physics world over resets, so an episode depends on those before it.

    With a new world, as LunarLander makes by itself, the seed alone decides it.
    """

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        walker: Any = self.env.unwrapped
        walker._destroy()
        walker.world = type(walker.world)()
        return self.env.reset(seed=seed, options=options)


def _with_time_limit(env: Env, steps: int) -> Env:
    """Replace a limit that the environment has: a second one could only shorten episodes."""
    limits = [layer for layer in layers_of(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    for limit in limits:
        limit._max_episode_steps = steps
    return env if limits else gym.wrappers.TimeLimit(env, steps)


def _call(function: EnvFunction, config: EnvConfig) -> Env:
    _check_arguments(function, config.kwargs)
    for name, parameter in inspect.signature(function).parameters.items():
        named = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if named and parameter.default is parameter.empty and name not in config.kwargs:
            raise UsageError(f"The environment needs env.kwargs.{name}=VALUE. Add it.")
    with users_code("while it was being made"):
        return function(**config.kwargs)


def _make_registered(config: EnvConfig) -> Env:
    name = config.id.rpartition(":")[2]
    spec = _registered(name)
    if "max_episode_steps" in config.kwargs:
        raise UsageError("Set the time limit with env.max_episode_steps, not in env.kwargs.")
    with users_code("while it was being made"):
        try:
            if isinstance(spec.entry_point, str):
                _check_arguments(registration.load_env_creator(spec.entry_point), config.kwargs)
            return gym.make(spec, disable_env_checker=True, **config.kwargs)
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            for extra in ("mujoco", "box2d"):
                if f"gymnasium.envs.{extra}" in str(spec.entry_point):
                    raise missing_extra(name, extra) from None
            newest = _registered(name.rpartition("-v")[0] or name).id
            hint = f" Try env={newest}." if newest != spec.id else ""
            raise UsageError(f"Gymnasium cannot make {name}: {error}{hint}") from None
        except TypeError as error:
            if "unexpected keyword argument" in str(error) and config.kwargs:
                cause = error.__cause__ or error
                raise UsageError(f"{name} refuses env.kwargs: {cause}. Check the name.") from None
            if "gymnasium.Env" in str(error):
                raise UsageError(OLD_API.format(f"{name} is not a gymnasium.Env")) from None
            raise


def _check_arguments(function: Callable[..., Any], kwargs: dict[str, Any]) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind_partial(**kwargs)
    except TypeError:
        name = next(name for name in kwargs if name not in signature.parameters)
        if name == "render_mode":
            raise UsageError(
                "The environment cannot be shown or filmed: it takes no render_mode. Give it that "
                "argument and a render() method, as Gymnasium's environments have."
            ) from None
        raise UsageError(
            f"The environment takes no env.kwargs.{name}.{did_you_mean(name, signature.parameters)}"
            f" Its arguments are: {', '.join(signature.parameters) or 'none'}."
        ) from None


def _from_module(module_name: str, name: str) -> EnvFunction | None:
    """The class or function of that name, or None for an id that the module has registered."""
    module = import_module(module_name)
    function: EnvFunction | None = getattr(module, name, None)
    versions = _versions(name)
    # A class named Pendulum is not a request for Gymnasium's Pendulum-v1.
    if any(not str(spec.entry_point).startswith("gymnasium.") for spec in versions):
        return None
    if not (callable(function) or versions):
        hint = did_you_mean(name, [*gym.registry, *vars(module)]) or " Check the name."
        raise UsageError(f"{module_name} has no id, class or function {name}.{hint}")
    return function if callable(function) else None


def _from_file(file: Path, name: str) -> EnvFunction:
    if not file.is_file():
        raise UsageError(f"There is no file {file}. Check the path in env=.")
    module = import_file(file)
    function: EnvFunction | None = getattr(module, name, None)
    if not callable(function):
        hint = did_you_mean(name, vars(module)) or " Check the name after the colon."
        raise UsageError(f"{file} has no class or function {name}.{hint}")
    return function
