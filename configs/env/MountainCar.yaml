# @package _global_
networks:
  hidden: [64, 64]  # Two inputs and three choices need no more
normalise:
  observations: true  # The velocity stays below 0.07
batch_size: 64  # A quarter of the cost of an update
updates_per_step: 0.5  # Half of that again
lr: 2.0e-3  # Small networks take larger steps
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
tau: 0.02  # Values spread sooner, with so few updates
noise_correlation: 0.97  # Only pushes that last reach the flag
warmup_steps: 10_000  # So that the buffer holds the flag before learning
total_steps: 120_000  # Solved by about 60,000, with a margin for dips
