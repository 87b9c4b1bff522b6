# @package _global_
networks:
  hidden: [64, 64]  # Four inputs and two choices need no more
normalise:
  observations: true  # The angle is small beside the velocities
batch_size: 64  # A quarter of the cost of an update
updates_per_step: 0.5  # Half of that again
lr: 2.0e-3  # Small networks take larger steps
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
tau: 0.02  # Values spread sooner, with so few updates
alpha:
  choice_entropy: 0.6  # Keeps showing the critics a pole that tips
total_steps: 50_000  # Solved by about 20,000, with a margin for dips
eval:
  every: 5_000  # Several points on so short a curve
