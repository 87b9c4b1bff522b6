"""One contender of the speed benchmark, in a process of its own. `racing.py` drives it.

Each does the same work in a step: act, step the environment, store, sample, and update both
critics, the policy and alpha, in fp32. It runs a round of steps for each line on standard input,
and answers with the seconds that they took.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

WARMUP = 1000
Pause = Callable[[], None]


def ours(task: dict[str, Any], pause: Pause) -> None:
    sys.path[:0] = [task["source"]] if "source" in task else []
    from sac_cli.runs.launch import launch
    from sac_cli.training.events import Listener

    class Rounds(Listener):
        def measured(self, row: dict[str, Any]) -> None:
            if row["step"] >= task.get("warmup", WARMUP):
                pause()

    with tempfile.TemporaryDirectory() as out:
        settings = {
            "env": task["env"],
            "networks.hidden": [task["width"]] * 2,
            "batch_size": task["batch"],
            "lr": task["lr"],
            "warmup_steps": task.get("warmup", WARMUP),
            "total_steps": 10_000_000,
            "log.every": task["round"],
            "eval.episodes": 0,
        }
        launch(settings | task["settings"] | {"out": out}, listeners=[Rounds()])


def _baselines_model(sac: Any, task: dict[str, Any]) -> Any:
    return sac(
        "MlpPolicy",
        task["env"],
        learning_rate=task["lr"],
        batch_size=task["batch"],
        learning_starts=WARMUP,
        policy_kwargs={"net_arch": [task["width"]] * 2},
        seed=task.get("seed", 0),
        device="cpu",
    )


def _baselines(model: Any, task: dict[str, Any], pause: Pause) -> None:
    model.learn(WARMUP)
    while True:
        pause()
        model.learn(task["round"], reset_num_timesteps=False)


def sb3(task: dict[str, Any], pause: Pause) -> None:
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    _baselines(_baselines_model(SAC, task), task, pause)


def sbx(task: dict[str, Any], pause: Pause) -> None:
    from sbx import SAC

    _baselines(_baselines_model(SAC, task), task, pause)


def sbx_defaults(task: dict[str, Any], pause: Pause) -> None:
    import sbx

    algorithm = getattr(sbx, task["algorithm"])
    _baselines(algorithm("MlpPolicy", task["env"], learning_starts=WARMUP, seed=0), task, pause)


def rltools(task: dict[str, Any], pause: Pause) -> None:
    import gymnasium as gym
    import numpy as np
    from rltools import SAC

    def make() -> Any:
        env = gym.wrappers.RescaleAction(gym.make(task["env"]), np.float32(-1), np.float32(1))
        env.reset(seed=0)
        return env

    module = SAC(
        make,
        enable_evaluation=False,
        interface_name=f"width{task['width']}",
        ACTOR_BATCH_SIZE=task["batch"],
        CRITIC_BATCH_SIZE=task["batch"],
        ACTOR_HIDDEN_DIM=task["width"],
        CRITIC_HIDDEN_DIM=task["width"],
        OPTIMIZER_ALPHA=task["lr"],
        N_WARMUP_STEPS=WARMUP,
        STEP_LIMIT=1_000_000,
        ALPHA=1.0,
    )
    state, steps = module.State(0), WARMUP
    while True:
        for _ in range(steps):
            state.step()
        pause()
        steps = task["round"]


def products(task: dict[str, Any], pause: Pause) -> None:
    """Not a learner: only the 16 large matrix products of an update, dense and in the cache."""
    import numpy as np

    threads = task.get("threads", 1)
    memory = np.random.default_rng(0).random((threads, 3, task["width"], task["width"]), np.float32)

    def multiply(matrices: Any) -> None:
        for _ in range(16 * task["round"] // threads):
            np.matmul(matrices[0], matrices[1], out=matrices[2])

    with ThreadPoolExecutor(threads) as pool:
        while True:
            pause()
            list(pool.map(multiply, memory))


def sbx_solves(task: dict[str, Any], _: Pause) -> None:
    """A whole process that trains and is done, as `sac-train` is. Scoring it is not timed."""
    from sbx import SAC

    model = _baselines_model(SAC, task)
    model.learn(task["steps"])
    finished = time.time()
    import gymnasium as gym

    env, total = gym.make(task["env"]), 0.0
    for seed in range(50):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, _, ended, _ = env.step(action)
            total += float(reward)
    print(json.dumps({"finished": finished, "return": total / 50}), file=ANSWERS, flush=True)


def pause() -> None:
    global _round_began
    print(time.perf_counter() - _round_began, file=ANSWERS, flush=True)
    if not sys.stdin.readline():
        sys.exit(0)
    _round_began = time.perf_counter()


if __name__ == "__main__":
    ANSWERS = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The libraries' own chatter.
    _round_began = time.perf_counter()
    globals()[sys.argv[1]](json.loads(sys.argv[2]), pause)
