# @package _global_
# Whether the recipe goes on learning, and keeps what it has learned.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - env: Humanoid-v4,HalfCheetah-v4  # The largest body, and one without falls
    algo: sac_plus  # As it ships, for the presets' million steps
  - env: Humanoid-v4,Ant-v4,Walker2d-v4  # Those that fall
    algo: sac_plus  # As it ships
    seed: 0,1,2  # Three seeds
    total_steps: 3e5  # The reference's third row
