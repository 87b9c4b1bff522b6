# @package _global_
algo: sac_plus  # With the papers' settings it stands still for 750,000 steps
total_steps: 1_000_000  # The length that published results are compared at
otherwise:  # With sac_v1 or sac_v2
  total_steps: 1_000_000  # The length that published results are compared at
  warmup_steps: 10_000  # As the papers' code has it for this task; all else is the base
