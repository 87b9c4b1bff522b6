# @package _global_
# A million steps on the first paper's five tasks, with their presets. The longest start first.
hydra:
  mode: MULTIRUN  # It needs no -m
  sweeper:
    params:
      env: Humanoid-v4,Ant-v4,Walker2d-v4,Hopper-v4,HalfCheetah-v4
      algo: sac_v1  # The first paper's
