# @package _global_
algo: sac_v2  # Its backup sums over the choices
networks:
  hidden: [64, 64]  # Eight inputs and four choices need no more
critic:
  bins: 48  # A crash's -100 does not drown the small costs of hovering
  layer_norm: true  # Keeps Q in bounds for choices that are seldom made
normalise:
  observations: true  # The last of a descent is a small change
  rewards: true  # Keeps returns within the bins
batch_size: 64  # A quarter of the cost of an update
updates_per_step: 0.25  # A quarter of that again
lr: 2.0e-3  # Small networks take larger steps
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
tau: 0.04  # Values spread sooner, with so few updates
gamma: 0.997  # At 0.99 hovering for ever looks cheaper than trying to land
n_step: 10  # One firing matters too little to be told from noise
noise_correlation: 0.9  # A landing ends only after half a second of one choice
total_steps: 200_000  # Most seeds pass 200 from about 80,000
eval:
  every: 20_000  # Hovering episodes are long
