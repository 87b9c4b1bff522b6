env:
  id: InvertedDoublePendulum-v5
  kwargs: {}
  max_episode_steps: null
  num: 1
  subprocesses: true
  log_info: []
algo: sac_plus
networks:
  hidden:
  - 128
  - 128
critic:
  bins: 64
  layer_norm: true
normalise:
  observations: true
  rewards: true
alpha:
  learned: true
  value: 1.0
  target_entropy: null
gamma: 0.99
tau: 0.02
target_interval: 1
lr: 0.001
batch_size: 128
buffer_size: 1000000
reward_scale: 1.0
total_steps: 25000
warmup_steps: 2000
updates_per_step: 1.0
noise_correlation: 0.0
init: null
seed: 0
device: cpu
backend: auto
threads: 1
eval:
  every: 2500
  episodes: 10
log:
  every: 1000
save:
  every: 50000
