# @package _global_
env:
  id: gymnasium_robotics:FetchPickAndPlace-v4  # The package registers it
algo: sac_plus  # With hindsight, which her=auto turns on
networks:
  hidden: [128, 128, 128]  # Deep rather than wide, for where things are relative to each other
gamma: 0.95  # An episode has 50 steps
noise_correlation: 0.5  # A sweep of the arm hits the block more often than a tremor
alpha:
  entropy_per_action: 0  # Until it has, nothing but exploration pays
warmup_steps: 5_000  # A hundred episodes, of which a few move the block
total_steps: 350_000  # Nine in ten succeed by about 180,000
eval:
  every: 10_000  # 35 points
  episodes: 50  # They are short
