# @package _global_
# The first paper's five tasks, for the million steps of their presets. The longest go first.
grids:
  - env: Humanoid-v4,Ant-v4,Walker2d-v4,Hopper-v4,HalfCheetah-v4
