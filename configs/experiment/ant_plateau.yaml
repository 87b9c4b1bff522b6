# @package _global_
# Why Ant stands still for so long: another seed, the other algorithm, and the reference's settings.
hydra:
  mode: MULTIRUN  # It needs no -m
grids:
  - &task
    env: Ant-v4  # With the papers' settings
    algo: sac_v1  # The first paper's
    total_steps: 3e5  # The reference's third row
    seed: 1  # Seed 0 is in full_length
  - <<: *task
    seed: 0  # As in full_length
    algo: sac_v2  # As Stable-Baselines3 and the reference
  - <<: *task
    seed: 0  # As in full_length
    algo: sac_v2  # As Stable-Baselines3 and the reference
    lr: 1e-3  # As the reference
    warmup_steps: 5000  # As the reference
