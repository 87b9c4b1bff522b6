# @package _global_
# How fast the target network follows, on the tasks and with the settings of temperature.yaml.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - &cheetah
    env: HalfCheetah-v5  # Episodes never end early
    tau: 0.0005,0.005,0.05,1  # At 1 the target network is the trained one
    seed: range(5)  # Five seeds
    networks: small  # To keep it cheap
    lr: 1e-3  # Small networks take larger steps
    warmup_steps: 1000  # The preset's would be a third of the run
    total_steps: 30000  # Enough to find a gait
    eval.every: 5000  # Six points
    eval.episodes: 2  # They are long, and alike
  - <<: *cheetah  # The same, with hard updates
    tau: 1  # A whole copy
    target_interval: 1000  # As in the first paper
  - &pendulum
    env: InvertedDoublePendulum-v5  # Episodes end with a fall
    algo: sac_v1  # As on the cheetah
    tau: 0.0005,0.005,0.05,1  # As above
    seed: range(5)  # Five seeds
    total_steps: 12000  # About when the preset has solved it
    eval.every: 1500  # Eight points
    eval.episodes: 5  # A solved episode is long
  - <<: *pendulum  # The same, with hard updates
    tau: 1  # A whole copy
    target_interval: 1000  # As in the first paper
