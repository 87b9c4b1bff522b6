"""Making and checking a run's instances of the environment, and keeping evaluation apart."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from sac_cli.config import Config
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import EnvFunction
from sac_cli.envs.sharing import python_state, share_a_simulator
from sac_cli.envs.subprocesses import SubprocessEnvs
from sac_cli.envs.vector import InProcessEnvs, VectorEnv, make_vector_env
from sac_cli.errors import EnvError, UsageError
from sac_cli.state import derived_seed
from sac_cli.training.evaluator import EvaluationEnv

_PATIENCE_IN_DOUBT = 10_000  # Steps. An endless task must still get its evaluations.


def make_instances(
    config: Config, function: EnvFunction | None, first: Adapter, resources: ExitStack
) -> tuple[VectorEnv, EvaluationEnv | None]:
    """The copies for training, of which `first` is one, and the instance for evaluation."""
    seed, count = derived_seed(config.seed, "check"), config.env.num
    second, common = None, python_state(first)
    shared: bool | None = False
    if config.eval.episodes:
        second = resources.enter_context(closing(_second_instance(config, function)))
    if config.env.in_subprocesses or (count == 1 and second is None):
        first.check(seed)
    else:
        with ExitStack() as scratch:
            probe = second or scratch.enter_context(closing(Adapter(config.env, function)))
            shared = share_a_simulator(probe, partial(first.check, seed))
        first.rewind()
    if shared and count > 1:
        raise UsageError(
            "Two instances of the environment in one process move the same simulator, so the "
            "copies would spoil each other's episodes. Leave env.subprocesses=false out."
        )

    evaluating: VectorEnv | None = InProcessEnvs([second]) if second else None
    entangled = shared is not False or python_state(first) != common
    if second and entangled and not config.env.in_subprocesses:
        with suppress(UsageError, EnvError):  # Then waiting for the episode's end has to do.
            evaluating = resources.enter_context(closing(SubprocessEnvs(config.env, function, [0])))
    envs = resources.enter_context(
        closing(make_vector_env(config.env, function, config.seed, first))
    )
    unchecked = range(0 if config.env.in_subprocesses else 1, count)
    envs.call("warm_up", dict.fromkeys(unchecked, (seed,)))
    if second is None or evaluating is None:
        return envs, None
    if shared is False or count > 1:
        return envs, EvaluationEnv(evaluating, second, patience=0)
    # The simulator may be outside this process, where a subprocess is no protection.
    patience = math.inf if shared else _PATIENCE_IN_DOUBT
    return envs, EvaluationEnv(evaluating, second, patience, partial(_state_kept, first))


def _second_instance(config: Config, function: EnvFunction | None) -> Adapter:
    try:
        return Adapter(config.env, function)
    except EnvError as error:
        raise EnvError(
            f"{error}\nThat was a second instance, for evaluation. "
            "If there can be only one, train with eval.episodes=0."
        ) from error.__cause__


@contextmanager
def _state_kept(env: Adapter) -> Iterator[None]:
    snapshot = env.snapshot()
    try:
        yield
    finally:
        env.restore(snapshot)
