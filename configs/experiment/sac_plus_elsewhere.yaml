# @package _global_
# The recipe on tasks that its search never saw. The last two need shimmy and dm_control.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - &bodies
    env: Ant-v5,Humanoid-v5  # The ant also feels its contacts
    algo: sac_plus  # As it ships
    seed: 0,1,2  # Three seeds
    total_steps: 1e5  # As on the -v4 tasks
  - <<: *bodies
    env: shimmy:dm_control/cheetah-run-v0,shimmy:dm_control/walker-run-v0  # Another simulator's
