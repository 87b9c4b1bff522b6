# @package _global_
networks:
  hidden: [64, 64]  # About ten inputs and one action need no more
lr: 1.0e-3  # Small networks take larger steps
total_steps: 25_000  # Solved by about 15,000, though it may dip later
eval:
  every: 2_500  # Several points on so short a curve
