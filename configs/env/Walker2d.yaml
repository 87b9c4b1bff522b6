# @package _global_
total_steps: 1_000_000  # The length that published results are compared at; all else is the papers'
