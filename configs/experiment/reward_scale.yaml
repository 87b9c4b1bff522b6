# @package _global_
# The first paper fixes alpha at 1 and scales the reward. That is the objective of alpha = 1/scale.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - &task
    env: HalfCheetah-v4  # One of its tasks
    seed: 0,1,2  # Three seeds
    total_steps: 1e5  # The start of the curve
    alpha: 1  # The paper's way
    reward_scale: 5  # Its value for this task
  - <<: *task  # The same objective, by the temperature
    alpha: 0.2  # One fifth
    reward_scale: 1  # Unscaled
