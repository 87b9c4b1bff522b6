# @package _global_
networks:
  hidden: [64, 64]  # Six inputs and three choices need no more
normalise:
  observations: true  # The velocities reach 28, and the rest 1
batch_size: 64  # A quarter of the cost of an update
updates_per_step: 0.5  # Half of that again
lr: 2.0e-3  # Small networks take larger steps
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
tau: 0.02  # Values spread sooner, with so few updates
reward_scale: 0.1  # Returns near 10 are learned sooner
alpha:
  value: 0.02  # A larger start would pay for never finishing
n_step: 3  # Carries the goal back sooner
noise_correlation: 0.5  # Pushes that last reach the goal by chance
warmup_steps: 10_000  # So that the buffer holds the goal before learning
