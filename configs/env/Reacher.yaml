# @package _global_
networks:
  hidden: [128, 128, 128]  # Two layers are not exact enough to pass -3.75 on every seed
lr: 7.0e-4  # Small networks take larger steps
batch_size: 128  # Half the cost of a step
gamma: 0.95  # An episode has 50 steps, and the reach takes about 15
alpha:
  target_entropy: -4  # Every twitch is paid for, so settle with less noise than the usual -2
total_steps: 120_000  # Passes -3.75 at about 100,000
eval:
  every: 20_000  # Half as often, for ten times the episodes
  episodes: 100  # They are short, and the return depends much on where the target is
