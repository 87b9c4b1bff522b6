# @package _global_
networks:
  hidden: [128, 128]  # 2x64 is not exact enough to pass -3.75
lr: 1.0e-3  # Small networks take larger steps
batch_size: 128  # Half the cost of a step
gamma: 0.95  # An episode has 50 steps, and the reach takes about 15
alpha:
  target_entropy: -4  # Every twitch is paid for, so settle with less noise than the usual -2
total_steps: 120_000  # Passes -3.75 at about 60,000, and keeps improving
eval:
  episodes: 100  # They are short, and the return depends much on where the target is
