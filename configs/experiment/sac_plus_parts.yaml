# @package _global_
# The recipe, and the recipe with one part taken out.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - &recipe
    env: HalfCheetah-v4,Hopper-v4  # The tasks of its search
    algo: sac_plus  # As it ships
    seed: 0,1,2  # Three seeds
    total_steps: 5e4  # As in its search
    eval.every: 5000  # Ten points
    eval.episodes: 3  # To keep it cheap
  - <<: *recipe
    critic.bins: "null"
    reward_scale: 0.01  # The same objective, at a size that a plain Q value reaches quickly
    alpha.value: 0.01  # In proportion
  - <<: *recipe
    critic.bins: "null"  # The bins cannot do without it
    normalise.rewards: "false"
  - <<: *recipe
    critic.layer_norm: "false"
  - <<: *recipe
    normalise.observations: "false"
  - <<: *recipe
    tau: 0.005  # The papers'
