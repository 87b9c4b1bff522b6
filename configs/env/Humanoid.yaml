# @package _global_
total_steps: 1_000_000  # The length at which results on this task are compared
