# @package _global_
networks:
  hidden: [64, 64]  # Two inputs and one action need no more
batch_size: 128  # Half the cost of a step
noise_correlation: 0.95  # Only pushes that last reach the flag; with none, the car learns to stand
warmup_steps: 5_000  # Five episodes or more, so that the buffer holds the flag before learning
gamma: 0.999  # The one reward is hundreds of steps away
tau: 0.01  # Carries that reward back sooner
total_steps: 50_000  # Solved by about 20,000, with a margin for dips
eval:
  every: 5_000  # Several points on so short a curve
