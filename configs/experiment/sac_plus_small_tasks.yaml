# @package _global_
# The recipe over the presets of tasks that it was not made for.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - env: Pendulum-v1,MountainCarContinuous-v0,LunarLanderContinuous-v3  # Without MuJoCo
    algo: sac_plus  # As it ships
  - env: InvertedPendulum-v5,InvertedDoublePendulum-v5,Reacher-v5  # With it
    algo: sac_plus  # As it ships
