# @package _global_
# sac-train -m search=sac env=...   A key on the command line is fixed, or gets the range typed.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    n_trials: 20  # Each time the command is run
    params:
      lr: tag(log, interval(1e-4, 3e-3))  # From below the papers' to ten times it
      gamma: choice(0.95, 0.98, 0.99, 0.995)  # Horizons of 20 to 200 steps
      tau: tag(log, interval(0.002, 0.05))  # Around the papers' 0.005
      batch_size: choice(128, 256, 512)  # Half to twice the papers'
