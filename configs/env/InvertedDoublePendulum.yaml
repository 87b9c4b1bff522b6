# @package _global_
algo: sac_plus  # Its average of policies stays up once it has balanced
networks:
  hidden: [64, 64]  # About ten inputs and one action need no more
total_steps: 20_000  # Solved by about 10,000
eval:
  every: 2_500  # Several points on so short a curve
otherwise:  # With sac_v1 or sac_v2
  networks:
    hidden: [64, 64]  # About ten inputs and one action need no more
  lr: 1.0e-3  # Small networks take larger steps
  total_steps: 25_000  # Solved by about 15,000, though it may dip later
  eval:
    every: 2_500  # Several points on so short a curve
