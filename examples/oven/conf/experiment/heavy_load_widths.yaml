# @package _global_
# Does the heavy load need larger networks?
defaults:
  - heavy_load
  - _self_

hydra:
  mode: MULTIRUN
  sweep:
    subdir: ${hydra.runtime.choices.networks}_${seed}
  sweeper:
    params:
      networks: tiny,small
      seed: range(3)
