# @package _global_
algo: sac_plus  # sac_v2 with the recipe below. docs/results.md measures what each part gives
critic:
  bins: 64  # Classifying the return is steadier than regressing on it
  layer_norm: true  # Keeps Q in bounds for actions that were never tried
normalise:
  observations: true  # So that the task's units do not matter
  rewards: true  # The same, and it keeps returns within the bins
networks:
  hidden: [128, 128]  # A quarter of the arithmetic
batch_size: 128  # Half of that again
tau: 0.02  # Values spread sooner, which the steadier critics can bear
lr: 1.0e-3  # Small networks take larger steps
warmup_steps: 2_000  # Enough for the first statistics
