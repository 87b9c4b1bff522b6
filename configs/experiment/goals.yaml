# @package _global_
# Steps to 90% success with each goal task's preset, on seeds that were not used to tune it.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - env: FetchReach,PandaReach,parking,FetchPush,PandaPush,FetchPickAndPlace  # From three packages
    seed: 0,1,2  # Three seeds
    stop.at_success: 0.9  # The run's length is the result
