"""Making and checking a run's instances of the environment."""

import math
from contextlib import closing

from sac_cli.config import Config
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import EnvFunction
from sac_cli.envs.sharing import share_a_simulator
from sac_cli.errors import EnvError, UsageError
from sac_cli.state import derived_seed

_PATIENCE_IN_DOUBT = 10_000  # Steps. An endless task must still get its evaluations.


def evaluation_instance(config: Config, function: EnvFunction | None) -> Adapter:
    try:
        return Adapter(config.env, function)
    except EnvError as error:
        raise EnvError(
            f"{error}\nThat was a second instance, for evaluation. "
            "If there can be only one, train with eval.episodes=0."
        ) from error.__cause__


def check(
    config: Config, function: EnvFunction | None, first: Adapter, evaluating: Adapter | None
) -> float:
    """Returns how many steps an evaluation must wait for the training episode to end."""

    def check_first() -> None:
        first.check(derived_seed(config.seed, "check"))

    if config.env.in_subprocesses or (config.env.num == 1 and evaluating is None):
        check_first()
        return 0
    if evaluating is None:
        with closing(Adapter(config.env, function)) as probe:
            shared = share_a_simulator(probe, check_first)
    else:
        shared = share_a_simulator(evaluating, check_first)
    if config.env.num == 1:
        return {True: math.inf, None: _PATIENCE_IN_DOUBT, False: 0}[shared]
    if shared:
        raise UsageError(
            "Two instances of the environment in one process move the same simulator, so the "
            "copies would spoil each other's episodes. Leave env.subprocesses=false out."
        )
    return 0
