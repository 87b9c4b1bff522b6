# @package _global_
env:
  id: oven.py:Oven
  max_episode_steps: 60
  kwargs:
    load: 1.0
gamma: 0.95
eval:
  every: 2000
