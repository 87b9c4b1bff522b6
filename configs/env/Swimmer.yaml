# @package _global_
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
