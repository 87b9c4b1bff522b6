# @package _global_
# Too little entropy, too much, and a learned amount.
grids:
  - env: InvertedDoublePendulum-v5
    alpha: 0,0.05,0.2,1,5,25,learned  # Against a reward of about 9 a step
    seed: range(5)  # Five seeds
    total_steps: 12000  # About when the preset has solved it
    eval.every: 1500  # Eight points
    eval.episodes: 5  # A solved episode is long
