# @package _global_
algo: sac_v2  # Its backup sums over the choices
networks:
  hidden: [64, 64]  # Six inputs and three choices need no more
critic:
  bins: 48  # The few episodes that reach the goal are not drowned by the rest
  layer_norm: true  # Keeps Q in bounds for choices that are seldom made
normalise:
  observations: true  # The velocities reach 28, and the rest 1
  rewards: true  # Keeps returns within the bins
batch_size: 64  # A quarter of the cost of an update
updates_per_step: 0.75  # A little less again
lr: 2.0e-3  # Small networks take larger steps
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
tau: 0.02  # Values spread sooner, with so few updates
n_step: 3  # Carries the goal back sooner
alpha:
  choice_entropy: 0.12  # Most of the buffer is then near the best swing
noise_correlation: 0.6  # Pushes that last reach the goal by chance
warmup_steps: 10_000  # So that the buffer holds the goal before learning
