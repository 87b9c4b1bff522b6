"""Making and checking a run's instances of the environment, and keeping evaluation apart."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from sac_cli.config import Config
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.goal_trial import try_goals
from sac_cli.envs.goals import GoalInterface, NoGoals, has_goals
from sac_cli.envs.make import Task
from sac_cli.envs.sharing import python_state, share_a_simulator
from sac_cli.envs.subprocesses import SubprocessEnvs
from sac_cli.envs.vector import InProcessEnvs, VectorEnv, make_vector_env
from sac_cli.errors import EnvError, UsageError
from sac_cli.state import derived_seed
from sac_cli.training.evaluator import EvaluationEnv

_PATIENCE_IN_DOUBT = 10_000  # Steps. An endless task must still get its evaluations.


@dataclass
class Instances:
    copies: VectorEnv  # For training.
    evaluation: EvaluationEnv | None
    goals: GoalInterface | None  # If they are to be relabelled.
    notes: list[str]


def make_instances(
    config: Config,
    task: Task,
    first: Adapter,
    resources: ExitStack,
    was_relabelled: bool | None = None,
) -> Instances:
    """`first` becomes one of the copies. `was_relabelled` is known for a run that is resumed."""
    seed, count = derived_seed(config.seed, "check"), config.env.num
    notes: list[str] = []
    second, common = None, python_state(first)
    shared: bool | None = False
    if config.update_timing == "episode" and not first.has_time_limit:
        notes.append(
            "Updates and saves wait for an episode's end, and no time limit brings that about. If "
            "the environment does not end its episodes itself, set env.max_episode_steps."
        )
    apart = replace(task.with_arguments(config.eval.kwargs), index=count)
    if config.eval.episodes and (second := _second_instance(config, apart, notes)):
        resources.enter_context(closing(second))
        if config.eval.kwargs and (difference := first.spaces.any_difference(second.spaces)):
            raise UsageError(f"eval.kwargs changes the spaces: {difference}. Keep them the same.")
    if (config.in_subprocesses and count > 1) or (count == 1 and second is None):
        first.check(seed)
    else:
        with ExitStack() as scratch:
            probe = second or scratch.enter_context(closing(Adapter(apart)))
            shared = share_a_simulator(probe, partial(first.check, seed))
        first.rewind()
    if shared and count > 1:
        raise UsageError(
            "Two instances of the environment in one process move the same simulator, so the "
            "copies would spoil each other's episodes. Leave env.subprocesses=false out."
        )

    is_the_only_one = bool(shared or (config.eval.episodes and second is None))
    goals = goal_interface(config, first, notes, is_the_only_one, was_relabelled)

    evaluating: VectorEnv | None = InProcessEnvs([second]) if second else None
    entangled = shared is not False or python_state(first) != common
    if second and entangled and not config.in_subprocesses:
        with suppress(UsageError, EnvError):  # Then waiting for the episode's end has to do.
            evaluating = resources.enter_context(closing(SubprocessEnvs(apart, [0])))
    envs = make_vector_env(task, config.seed, first, config.in_subprocesses)
    resources.enter_context(closing(envs))
    # A machine is reset too, since it must not hold the check's action while the run starts up.
    unchecked = range(
        0 if config.in_subprocesses or config.update_timing == "episode" else 1, count
    )
    envs.call("warm_up", dict.fromkeys(unchecked, (seed,)))
    if goals:
        envs.call("track_goals", dict.fromkeys(range(count), (goals,)))
    evaluation, kept = None, partial(_state_kept, envs)
    if second and evaluating and (shared is False or count > 1):
        evaluation = EvaluationEnv(evaluating, second, patience=0)
    elif second and evaluating:
        # The simulator may be outside this process, where a subprocess is no protection.
        patience = math.inf if shared else _PATIENCE_IN_DOUBT
        evaluation = EvaluationEnv(evaluating, second, patience, kept)
    elif config.eval.episodes:
        evaluation = EvaluationEnv(envs, first, math.inf, kept)
    return Instances(envs, evaluation, goals, notes)


def _second_instance(config: Config, task: Task, notes: list[str]) -> Adapter | None:
    """For evaluation. None if the only instance has to serve for that too."""
    if config.update_timing == "episode":  # A real machine, which is not even to be asked twice.
        return None
    try:
        return Adapter(task)
    except UsageError as error:  # The first instance was made, so its own arguments are at fault.
        raise UsageError(str(error).replace("env.kwargs", "eval.kwargs")) from None
    except EnvError as error:
        if config.eval.kwargs:
            raise EnvError(f"{error}\nThat was the instance with eval.kwargs.") from error.__cause__
        if config.env.num > 1:
            raise EnvError(
                f"{error}\nThat was a second instance. If there can be only one, set env.num=1."
            ) from error.__cause__
        notes.append(
            "Evaluations share the training instance, between episodes, since there can be no "
            f"second. {str(error).splitlines()[0]}"
        )
        return None


def goal_interface(
    config: Config,
    env: Adapter,
    notes: list[str],
    is_the_only_one: bool = False,
    was_relabelled: bool | None = None,
) -> GoalInterface | None:
    """How goals are to be relabelled, or None if they are not. A resumed run keeps its way."""
    if not config.her or was_relabelled is False:
        return None
    if config.her == "auto" and not has_goals(env.env):
        return None
    try:
        findings = try_goals(env)
        interface, objections = findings.interface, findings.objections
        if interface.has_side_effects and (is_the_only_one or config.update_timing == "episode"):
            objections.append(
                "Calling compute_reward or compute_terminated changes the instance, and there can "
                "be no second one to call them on. Let them change nothing."
            )
        doubt = findings.doubts[0] if findings.doubts else ""
        if doubt and config.her == "auto":
            objections.append(f"{doubt} If the difference ignores the goal, give her=true.")
        if objections and not was_relabelled:
            raise NoGoals(objections[0])
    except NoGoals as reason:
        if config.her != "auto" or was_relabelled:
            raise UsageError(f"{reason} Mend that, or train with her=false.") from None
        notes.append(f"The environment's goals are not relabelled. {reason}")
        return None
    notes.append("The environment has goals, so they are relabelled in hindsight (her=false: not).")
    if objections:
        notes.append(
            f"A new run would not relabel them, and this one may be wrong. {objections[0]}"
        )
    elif doubt:
        notes.append(f"{doubt} The difference is kept as it is for every other goal.")
    for name in interface.unbatched:
        notes.append(
            f"{name} is called once for each goal, since it does not judge a batch row by row. "
            "Training is faster if it does: use axis=-1, and take info as an array of dicts."
        )
    return interface


@contextmanager
def _state_kept(envs: VectorEnv) -> Iterator[None]:
    (snapshot,) = envs.call("snapshot", {0: ()})
    try:
        yield
    finally:
        envs.call("restore", {0: (snapshot,)})
