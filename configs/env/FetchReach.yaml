# @package _global_
env:
  id: gymnasium_robotics:FetchReach-v4  # The package registers it
algo: sac_plus  # With hindsight, which her=auto turns on
gamma: 0.95  # An episode has 50 steps
warmup_steps: 200  # With hindsight every step teaches something
total_steps: 5_000  # Solved well before
eval:
  every: 500  # Ten points
  episodes: 20  # They are short
