# @package _global_
algo: sac_v2  # Its backup sums over the choices; with sac_v1 the lander stays hovering
networks:
  hidden: [64, 64]  # Eight inputs and four choices need no more
normalise:
  observations: true  # The last of a descent is a small change
batch_size: 64  # A quarter of the cost of an update
updates_per_step: 0.5  # Half of that again
lr: 2.0e-3  # Small networks take larger steps
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
tau: 0.02  # Values spread sooner, with so few updates
gamma: 0.997  # At 0.99 hovering for ever looks cheaper than trying to land
n_step: 8  # One firing matters too little to be told from noise
reward_scale: 0.1  # Returns near 10 are learned sooner
alpha:
  value: 0.1  # A larger start would pay for hovering
  choice_entropy: 0.15  # A landing ends only after half a second without engines
total_steps: 150_000  # Most seeds pass 200 from about 60,000
eval:
  every: 15_000  # Hovering episodes are long
