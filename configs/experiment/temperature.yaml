# @package _global_
# Too little entropy, too much, and a learned amount.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - env: HalfCheetah-v5
    alpha: 0,0.01,0.05,0.2,1,learned  # Against a reward of about 1 a step
    seed: range(5)  # Five seeds
    networks: small  # To keep it cheap
    lr: 1e-3  # Small networks take larger steps
    warmup_steps: 1000  # The preset's would be a third of the run
    total_steps: 30000  # Enough to find a gait
    eval.every: 5000  # Six points
    eval.episodes: 2  # They are long, and alike
  - env: InvertedDoublePendulum-v5
    algo: sac_v1  # As on the cheetah
    alpha: 0,0.05,0.2,1,5,25,learned  # Against a reward of about 9 a step
    seed: range(5)  # Five seeds
    total_steps: 12000  # About when the preset has solved it
    eval.every: 1500  # Eight points
    eval.episodes: 5  # A solved episode is long
