# @package _global_
# Each small task with its preset, on seeds that were not used to tune it.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - env: Swimmer-v5
  - env: BipedalWalker-v3,LunarLanderContinuous-v3
    seed: 0,1,2  # Three seeds
  - env: Reacher-v5
    seed: 1,2,3  # Seed 0 was used to tune it
  - env: InvertedPendulum-v5,InvertedDoublePendulum-v5
    seed: 0,1,2  # Three seeds
  - env: MountainCarContinuous-v0
    seed: range(5)  # Five, since one unlucky start would fail it
