# @package _global_
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    n_trials: 8
    params:
      lr: tag(log, interval(3e-4, 3e-3))
      n_step: choice(1, 3)
