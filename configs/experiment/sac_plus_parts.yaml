# @package _global_
# The recipe, and the recipe with one part taken out.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - &recipe
    env: HalfCheetah-v4,Ant-v4  # A small body and a large one
    algo: sac_plus  # As it ships
    seed: 105,106  # Two seeds
    total_steps: 5e4  # Long enough for the ant to walk
    eval.episodes: 5  # To keep it cheap
  - <<: *recipe
    critic.batch_norm: "false"  # Layers instead
    critic.layer_norm: "true"  # The usual alternative
  - <<: *recipe
    networks.batch_norm: "false"  # A plain policy
  - <<: *recipe
    policy_tau: "null"  # Act with the latest policy
  - <<: *recipe
    alpha.entropy_per_action: -1  # The papers'
  - <<: *recipe
    policy_interval: 1  # The papers'
  - <<: *recipe
    critic.bins: "null"  # One Q value
    reward_scale: 0.01  # The same objective, at a size that a plain Q value reaches quickly
    alpha.value: 0.01  # In proportion
  - <<: *recipe
    tau: 0.005  # The papers'
  # The doubtful parts on the largest body. The recipe's own runs are those of sac_plus_longer.
  - <<: &humanoid
      env: Humanoid-v4  # On seed 0, which the search did not use
      algo: sac_plus  # As it ships
      total_steps: 1e5  # Long enough for it to run
    alpha.entropy_per_action: -1  # The papers'
  - <<: *humanoid
    networks.batch_norm: "false"  # A plain policy
  - <<: *humanoid
    critic.batch_norm: "false"  # Layers instead
    critic.layer_norm: "true"  # The usual alternative
