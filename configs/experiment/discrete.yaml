# @package _global_
# Each discrete task with its preset, on seeds that were not used to tune it.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - env: CartPole-v1,MountainCar-v0,LunarLander-v3
    seed: range(5)  # Four must reach the goal
  - env: Acrobot-v1
    seed: range(10,15)  # The first ten were used to tune it
