"""Our time beside Stable-Baselines3's, for discrete actions and for pixels, on one core.

python benchmarks/other_spaces.py dqn      each discrete preset's whole run, and a tuned DQN's
python benchmarks/other_spaces.py pixels   a step with images, beside SAC with CnnPolicy

It needs stable-baselines3. Times are of the processor, without imports and evaluations.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch

from sac_cli import train

# From hyperparams/dqn.yml of RL Baselines3 Zoo, all with 2x256 networks.
NAMES = (
    *("learning_rate", "batch_size", "buffer_size", "learning_starts", "gamma"),
    *("target_update_interval", "train_freq", "gradient_steps"),
    *("exploration_fraction", "exploration_final_eps"),
)
ZOO = {
    "CartPole-v1": (50_000, 2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    "Acrobot-v1": (100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    "LunarLander-v3": (100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    "MountainCar-v0": (120_000, 4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
}
SIDE = 36  # The least that CnnPolicy takes.


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def ours(env: Any, **settings: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        train(env, out=folder, eval={"episodes": 0}, **settings)


def dqn() -> None:
    for env, (steps, *values) in ZOO.items():
        ours(env, total_steps=20, warmup_steps=10)  # Compiles.
        chosen: dict[str, Any] = dict(zip(NAMES, values, strict=True))
        peer = sb3.DQN("MlpPolicy", env, policy_kwargs={"net_arch": [256, 256]}, seed=0, **chosen)
        our, their = seconds(partial(ours, env)), seconds(partial(peer.learn, steps))
        print(f"{env}: {our:.1f} s, DQN {their:.1f} s, ratio {our / their:.2f}", flush=True)


class Noise(gym.Env[Any, Any]):
    observation_space = gym.spaces.Box(0, 255, (9, SIDE, SIDE), np.uint8)
    action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self.step(None)[0], {}

    def step(self, action: Any) -> Any:
        image = self.np_random.integers(256, size=(9, SIDE, SIDE), dtype=np.uint8)
        return image, self.np_random.random(), False, False, {}


def pixels(steps: int = 60) -> None:
    """Both with the papers' networks and batch. Our cost of starting and ending is taken out."""
    peer = sb3.SAC("CnnPolicy", Noise(), buffer_size=2000, learning_starts=100).learn(105)
    seen = {"images": True, "image_size": SIDE}
    run = partial(ours, Noise, algo="sac_v2", warmup_steps=100, observation=seen)
    run(total_steps=105)
    rounds = []
    for _ in range(3):
        our = seconds(partial(run, total_steps=105 + steps)) - seconds(
            partial(run, total_steps=105)
        )
        rounds.append((our, seconds(partial(peer.learn, steps, reset_num_timesteps=False))))
    our, their = (1e3 * median(each) / steps for each in zip(*rounds, strict=True))
    print(f"A step: {our:.0f} ms, CnnPolicy {their:.0f} ms, {their / our:.1f} times as fast")


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"dqn": dqn, "pixels": pixels}[sys.argv[1]]()
