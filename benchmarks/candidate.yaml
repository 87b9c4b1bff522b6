# Where the search for a better sac_plus stands. See docs/results.md.
algo: sac_plus
networks:
  batch_norm: true
critic:
  batch_norm: true
  layer_norm: false
normalise:
  reward_offset: true
alpha:
  entropy_per_action: -0.5
batch_size: 256
policy_interval: 2
policy_tau: 0.01
eval:
  every: 20_000
  episodes: 3
