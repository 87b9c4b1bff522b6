# @package _global_
algo: sac_plus  # A crash's -100 does not drown the small costs of hovering
networks:
  hidden: [64, 64]  # Eight inputs and two actions need no more
gamma: 0.995  # At 0.99 hovering for ever can look cheaper than trying to land
n_step: 5  # Carries the reward for landing back sooner
total_steps: 70_000  # Passes 200 from about 30,000
lr_decay:
  steps: 65_000  # So that the last checkpoint is settled
otherwise:  # With sac_v1 or sac_v2
  networks:
    hidden: [128, 128]  # 2x64 lands, but forgets it again
  lr: 4.0e-4  # At 7e-4 the return still dips late in the run
  batch_size: 128  # Half the cost of a step
  tau: 0.01  # Carries the reward for landing back sooner
  warmup_steps: 5_000  # Dozens of crashes to learn from at first
  total_steps: 200_000  # Most seeds pass 200 from about 120,000; one that hovers does not recover
  eval:
    every: 20_000  # Hovering episodes are long
