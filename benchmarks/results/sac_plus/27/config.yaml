env:
  id: Humanoid-v4
  kwargs: {}
  max_episode_steps: null
  num: 1
  subprocesses: true
  log_info: []
algo: sac_v2
networks:
  hidden:
  - 256
  - 256
alpha:
  learned: true
  value: 1.0
  target_entropy: null
gamma: 0.99
tau: 0.005
target_interval: 1
lr: 0.001
batch_size: 256
buffer_size: 1000000
reward_scale: 1.0
total_steps: 100000
warmup_steps: 5000
updates_per_step: 1.0
noise_correlation: 0.0
init: null
seed: 2
device: cpu
backend: auto
threads: 1
eval:
  every: 10000
  episodes: 10
log:
  every: 1000
save:
  every: 50000
