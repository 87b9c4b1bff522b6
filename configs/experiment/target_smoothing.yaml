# @package _global_
# How fast the slow network follows: smoothly, or in the first paper's hard updates.
grids:
  - &task
    env: InvertedDoublePendulum-v5  # As in the temperature experiment
    seed: range(5)  # Five seeds
    total_steps: 12000  # About when the preset has solved it
    eval.every: 1500  # Eight points
    eval.episodes: 5  # A solved episode is long
    tau: 0.0005,0.005,0.05,1  # At 1 there is no slow network
  - <<: *task  # The same, with hard updates
    tau: 1  # A whole copy
    target_interval: 1000  # As in the first paper
