# @package _global_
algo: sac_plus  # Finds a gait after a sixth of the steps
networks:
  hidden: [64, 64]  # Eight inputs and two actions need no more
gamma: 0.998  # At 0.99 one strong first stroke is worth more than a steady gait
n_step: 5  # A stroke pays many steps later
tau: 0.05  # Values spread sooner, over so long a horizon
buffer_size: 15_000  # The critics' few units go to the present gait, not to earlier ones
noise_correlation: 0.7  # A stroke lasts dozens of steps, and jitter cancels out
total_steps: 120_000  # Passes 320 at about 50,000, and gains little after
lr_decay:
  to: 1.0e-4  # So that the last checkpoint is settled
  steps: 118_000  # All of the run
eval:
  every: 15_000  # Eight points
  episodes: 3  # They are long, and alike
otherwise:  # With sac_v1 or sac_v2
  networks:
    hidden: [128, 128, 128]  # A step's reward is a small part of its value, so be exact
  batch_size: 128  # Half the cost of a step
  gamma: 0.997  # At 0.99 one strong first stroke is worth more than a steady gait
  noise_correlation: 0.9  # A stroke lasts dozens of steps, and jitter cancels out
  alpha:
    target_entropy: -1  # More exploration than the usual -2, to get past the first stroke
  warmup_steps: 10_000  # Ten episodes
  total_steps: 250_000  # A gait comes between 150,000 and here
  eval:
    every: 25_000  # Ten points
    episodes: 3  # They are long, and alike
