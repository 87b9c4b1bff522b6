# @package _global_
env:
  max_episode_steps: 120
  kwargs:
    load: 4.0
gamma: 0.98
