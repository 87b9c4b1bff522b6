# @package _global_
total_steps: 1_000_000  # The length at which results on this task are compared
warmup_steps: 10_000  # The papers' longer warm-up for this task
