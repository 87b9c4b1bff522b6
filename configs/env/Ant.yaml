# @package _global_
total_steps: 1_000_000  # The length that published results are compared at
warmup_steps: 10_000  # As the papers' code has it for this task; all else is the base
