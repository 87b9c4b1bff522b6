# @package _global_
algo: sac_plus  # sac_v2 with the recipe below. docs/results.md measures what each part gives
fit:  # The run chooses these for its task, where a rule applies
  [networks.hidden, critic.hidden, gamma, n_step, noise_correlation, warmup_steps]
networks:
  hidden: [128, 128]  # A policy needs little
  batch_norm: true  # As in the critics
critic:
  hidden: [256, 256]  # The arithmetic goes where it pays
  batch_norm: true  # What the methods that learn Humanoid soonest have in common
  bins: 64  # Classifying the return is steadier than regressing on it
normalise:
  observations: true  # So that the task's units do not matter
  rewards: true  # The same, and it keeps returns within the bins
  reward_offset: true  # Nor does a constant in the rewards, where it is idle
alpha:
  entropy_per_action: -0.5  # More exploration than the papers' -1
batch_size: 128  # Half the cost of a step
policy_interval: 2  # Half the cost of the policy's
policy_tau: 0.01  # An average of recent policies falls less often than the latest
tau: 0.02  # Values spread sooner, which the steadier critics can bear
lr: 1.0e-3  # Large steps at first
lr_decay:
  to: 3.0e-4  # Small enough to settle, and large enough to go on learning
  steps: 100_000  # The same for a run of any length
warmup_steps: 2_000  # Enough for the first statistics
