# @package _global_
networks:
  hidden: [128, 128]  # 2x64 lands, but forgets it again
lr: 4.0e-4  # At 7e-4 the return still dips late in the run
batch_size: 128  # Half the cost of a step
tau: 0.01  # Carries the reward for landing back sooner
warmup_steps: 5_000  # Dozens of crashes to learn from at first
total_steps: 200_000  # Most seeds pass 200 from about 120,000; one that hovers does not recover
eval:
  every: 20_000  # Hovering episodes are long
