"""Where a step's time goes, from timing each kernel's call in the order of an update."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
from racing import HERE

from sac_cli.jit.kernels import Kernel
from sac_cli.jit.plan import Plan
from sac_cli.learners.fused import learner

sys.path.append(str(HERE.parent))
from step_cost import SETTLING, WARMUP, milliseconds, trainer_for

CASES = (
    "env=HalfCheetah-v5 algo=sac_v2",
    "env=Pendulum-v1 algo=sac_v2 networks=[64,64] batch_size=100",
)
PRODUCTS = ("product", "subset_sums", "dot_products")


def alone(kernel: Kernel, arguments: tuple[Any, ...]) -> Callable[[], None]:
    (plan := Plan()).call(kernel, *arguments)
    return plan.compile()


def seconds(run: Callable[[], None]) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def shares() -> None:
    print("\nShares of a step: matrix products, other kernels, the rest")
    for line in CASES:
        with ExitStack() as resources:
            with patch.object(learner, "update", wraps=learner.update) as update:
                trainer = trainer_for(line, resources)
            milliseconds(trainer, WARMUP + SETTLING)
            step = np.median([milliseconds(trainer, 50) for _ in range(5)]) / 1000
            calls = [call for each in update.call_args.args[0].sections.values() for call in each]
            runs = [Plan().compile(), *(alone(*call) for call in calls)]
            empty, *each = np.median([list(map(seconds, runs)) for _ in range(50)], axis=0)
        share = (np.array(each) - empty) / step
        is_product = np.array([kernel.function.__name__ in PRODUCTS for kernel, _ in calls])
        parts = share[is_product].sum(), share[~is_product].sum(), 1 - share.sum()
        print(*(f"{part:5.0%}" for part in parts), "", line, flush=True)
