"""What a step costs with each of some settings, in interleaved rounds on one core.

python benchmarks/step_cost.py "env=Ant-v4 algo=sac_v2" "env=Ant-v4 algo=sac_plus"

Each first learns for a while, since the fused learner's cost falls as more units go quiet.
"""

import shlex
import statistics
import sys
import time
from contextlib import ExitStack, closing

from sac_cli.agent.spec import AgentSpec
from sac_cli.agent.weights import initial_weights
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.make import Task
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.overrides import single_values, split
from sac_cli.learners.backends import make_learner
from sac_cli.learners.contract import Optimisation
from sac_cli.runs.instances import make_instances
from sac_cli.training.assembly import make_trainer
from sac_cli.training.trainer import Trainer

WARMUP, SETTLING, ROUNDS, STEPS = 500, 1000, 15, 40


def trainer_for(line: str, resources: ExitStack) -> Trainer:
    fixed = {"warmup_steps": WARMUP, "eval.episodes": 0}
    config = compose(single_values(split(shlex.split(line))) | fixed)
    first = resources.enter_context(closing(Adapter(Task.of(config))))
    spec, instances = (
        AgentSpec.of(config, first.spaces),
        make_instances(config, Task.of(config), first, resources),
    )
    weights = initial_weights(spec, config.seed)
    learner = make_learner("fused", spec, Optimisation.of(config), weights)
    return make_trainer(config, spec, weights, instances.copies, learner, instances.goals)


def milliseconds(trainer: Trainer, steps: int) -> float:
    start = time.process_time()
    for _ in range(steps):
        trainer.collect()
        trainer.learn(trainer.owed)
    return 1000 * (time.process_time() - start) / steps


def main(lines: list[str]) -> None:
    with ExitStack() as resources:
        trainers = [trainer_for(line, resources) for line in lines]
        for trainer in trainers:
            milliseconds(trainer, WARMUP + SETTLING)
        rounds = [[milliseconds(trainer, STEPS) for trainer in trainers] for _ in range(ROUNDS)]
    for index, line in enumerate(lines):
        cost = statistics.median(times[index] for times in rounds)
        ratio = statistics.median(times[index] / times[0] for times in rounds)
        print(f"{cost:6.2f} ms  ×{ratio:.2f}  {line}")


if __name__ == "__main__":
    main(sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
