# @package _global_
algo: sac_plus  # Walks after a fifth of the steps
networks:
  hidden: [128, 128]  # Under half the cost of an update
updates_per_step: 0.5  # It stops falling by seeing much ground, more than by many updates
n_step: 3  # A fall is traced back sooner
noise_correlation: 0.5  # A fall costs 100, so with plain jitter it may learn to stand still
total_steps: 200_000  # Walks from about 50,000, and seldom falls from 100,000
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
  steps: 198_000  # All of the run
eval:
  every: 25_000  # Episodes are long
otherwise:  # With sac_v1 or sac_v2
  networks:
    hidden: [128, 128]  # With the smaller batch, a step costs a fifth
  batch_size: 128  # Many cheap steps, since finding a gait takes more of them than refining it
  lr: 5.0e-4  # Small networks take larger steps
  tau: 0.01  # Values spread sooner
  noise_correlation: 0.8  # A fall costs 100, so with plain jitter it learns to stand still
  alpha:
    target_entropy: -1  # More exploration than the usual -4, for the same reason
  warmup_steps: 10_000  # Several falls to learn from at first
  total_steps: 550_000  # Walks from about 250,000, and passes 280 at about 400,000
  eval:
    every: 50_000  # Episodes are long
