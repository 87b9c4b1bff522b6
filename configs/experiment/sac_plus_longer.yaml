# @package _global_
# Whether the recipe keeps what it has learned.
hydra:
  mode: MULTIRUN  # It needs no -m
  sweeper:
    params:
      env: HalfCheetah-v4,Walker2d-v4  # One task without falls, and one with
      algo: sac_plus  # As it ships
      total_steps: 3e5  # The reference's third row
