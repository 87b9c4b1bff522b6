# Where the search for a better sac_plus stands. See docs/results.md.
algo: sac_plus
networks:
  batch_norm: true
critic:
  hidden: [256, 256]
  batch_norm: true
  layer_norm: false
normalise:
  reward_offset: true
alpha:
  entropy_per_action: -0.5
lr_decay:
  to: 1.0e-4
  steps: 98_000
policy_interval: 2
policy_tau: 0.01
eval:
  every: 20_000
  episodes: 5
