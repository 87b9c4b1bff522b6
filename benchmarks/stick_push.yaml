# Meta-World's task of pushing a box with a stick, for the demonstrations in docs/results.md.
env:
  id: metaworld:Meta-World/MT1  # The package registers it
  kwargs: {env_name: stick-push-v3, seed: 0}  # The seed picks its 50 placements
  max_episode_steps: 125  # The script needs fewer
algo: sac_plus  # With the changes below for so short a run
networks: [128, 128, 128]  # As for the other arms
gamma: 0.97  # For episodes of this length
updates_per_step: 2  # The demonstrations bear more
alpha: {value: 0.1, entropy_per_action: -1}  # They do the exploring
lr_decay: {to: 1e-4, steps: 20_000}  # Settled by the end
total_steps: 20_000  # The budget
eval: {every: 10_000, episodes: 50}  # Success to within 2%
