# @package _global_
# Each small task with its preset, on five seeds that were not used to tune it.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - env: BipedalWalker-v3,Swimmer-v5,LunarLanderContinuous-v3,MountainCarContinuous-v0,InvertedPendulum-v5
    seed: range(5)  # So that one unlucky start does not decide
  - env: Reacher-v5
    seed: range(1,6)  # Seed 0 was used to tune it
  - env: InvertedDoublePendulum-v5
    seed: range(5,10)  # The first five had a say in its tuning
