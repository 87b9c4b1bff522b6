# @package _global_
env:
  id: highway_env:parking-v0  # The package registers it
  max_episode_steps: 100  # Parking takes about 20. The task's own 500 would go to driving in circles
algo: sac_plus  # With hindsight, which her=auto turns on
networks:
  hidden: [128, 128, 128]  # Deep rather than wide, for where things are relative to each other
gamma: 0.95  # With a longer view, a crash would cost less than driving on
noise_correlation: 0.5  # A turn lasts many steps
alpha:
  value: 0.1  # From 1 it would take much of so short a run to fall
updates_per_step: 3  # The simulator is slow
warmup_steps: 500  # With hindsight every step teaches something
total_steps: 15_000  # Solved by about 10,000
eval:
  every: 1_500  # Ten points
  episodes: 20  # They take a while
