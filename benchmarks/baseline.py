"""Stable-Baselines3's SAC with a run's settings, to tell chance from a fault. Needs its package.

python benchmarks/baseline.py RUN [STEPS]    add its evaluations to results/stable_baselines3.csv
"""

import csv
import statistics
import sys
import time
from pathlib import Path

import gymnasium as gym
import torch
from stable_baselines3 import SAC

from sac_cli.compose import library
from sac_cli.config import Config
from sac_cli.runs.directory import RunDirectory
from sac_cli.state import derived_seed

TABLE = Path(__file__).parent / "results" / "stable_baselines3.csv"
COLUMNS = ("env", "lr", "warmup_steps", "seed", "step", "return_mean", "seconds")
UNMATCHED = (
    *("env.kwargs", "env.max", "env.num", "critic", "normalise", "alpha.target_entropy"),
    *("reward_scale", "updates_per_step", "noise_correlation", "init"),
)


def model_like(config: Config) -> SAC:
    alpha = config.alpha
    return SAC(
        "MlpPolicy",
        config.env.id,
        learning_rate=config.lr,
        buffer_size=config.buffer_size,
        learning_starts=config.warmup_steps,
        batch_size=config.batch_size,
        tau=config.tau,
        gamma=config.gamma,
        ent_coef=f"auto_{alpha.value}" if alpha.learned else alpha.value,
        target_update_interval=config.target_interval,
        policy_kwargs={"net_arch": list(config.networks.hidden)},
        seed=config.seed,
        device="cpu",
    )


def score(model: SAC, config: Config) -> float:
    """From the start states of the run's own evaluations."""
    env, returns = gym.make(config.env.id), []
    for episode in range(config.eval.episodes):
        observation, _ = env.reset(
            seed=derived_seed(config.eval.seed or config.seed, "evaluation", episode)
        )
        total, ended = 0.0, False
        while not ended:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + float(reward), terminated or truncated
        returns.append(total)
    return statistics.fmean(returns)


def main(run: str, steps: str = "") -> None:
    torch.set_num_threads(1)
    config = RunDirectory(Path(run)).read_config()
    base = library.load("config")
    unmatched = [
        k for k, v in config.settings().items() if k.startswith(UNMATCHED) and v != base.get(k)
    ]
    if unmatched:
        sys.exit(f"This script cannot give Stable-Baselines3 that run's {', '.join(unmatched)}.")
    model, began, rows = model_like(config), time.monotonic(), []
    while model.num_timesteps < float(steps or config.total_steps):
        model.learn(config.eval.every, reset_num_timesteps=False)
        figures = model.num_timesteps, round(score(model, config)), round(time.monotonic() - began)
        rows.append((config.env.id, config.lr, config.warmup_steps, config.seed, *figures))
        print(*rows[-1], flush=True)
    with TABLE.open("a") as file:
        csv.writer(file, lineterminator="\n").writerows(rows if file.tell() else [COLUMNS, *rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
