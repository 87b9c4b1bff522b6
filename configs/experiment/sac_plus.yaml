# @package _global_
# The recipe beside the stronger of the baselines, on seeds that its search did not use.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - &tasks
    env: HalfCheetah-v4,Hopper-v4,Walker2d-v4,Ant-v4,Humanoid-v4  # The first paper's tasks
    algo: sac_plus  # As it ships
    seed: 0,1,2  # Three seeds
    total_steps: 1e5  # The reference's second row
  - <<: *tasks
    algo: sac_v2  # Without the V network
    lr: 1e-3  # As the reference
    warmup_steps: 5000  # As the reference
