# @package _global_
# The first 100,000 steps of both algorithms, with the settings of the reference in docs/results.md.
hydra:
  mode: MULTIRUN  # It needs no -m
  sweeper:
    params:
      env: HalfCheetah-v4,Hopper-v4,Walker2d-v4
      algo: sac_v1,sac_v2  # With and without the V network
      seed: 0,1,2  # Three seeds
      total_steps: 1e5  # The reference's second row
      lr: 1e-3  # As the reference
      warmup_steps: 5000  # As the reference
