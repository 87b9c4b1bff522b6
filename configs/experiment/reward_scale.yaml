# @package _global_
# The first paper's own setting, beside the same objective with unscaled rewards.
grids:
  - {env: Hopper-v4, total_steps: 1e5, seed: "0,1,2", alpha: 1, reward_scale: 5}
  - {env: Hopper-v4, total_steps: 1e5, seed: "0,1,2", alpha: 0.2}
