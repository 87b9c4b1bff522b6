# @package _global_
algo: sac_plus  # Its average of policies stays up once it has balanced
networks:
  hidden: [64, 64]  # About ten inputs and one action need no more
warmup_steps: 5_000  # Hundreds of starts. Once it balances, there is one in 1,000 steps
total_steps: 40_000  # It balances by about 15,000, and then learns the rare starts
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
  steps: 35_000  # All of the run
eval:
  every: 5_000  # Eight points
otherwise:  # With sac_v1 or sac_v2
  networks:
    hidden: [64, 64]  # About ten inputs and one action need no more
  lr: 1.0e-3  # Small networks take larger steps
  total_steps: 25_000  # Solved by about 15,000, though it may dip later
  eval:
    every: 2_500  # Several points on so short a curve
