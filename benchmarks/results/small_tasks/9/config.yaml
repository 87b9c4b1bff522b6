env:
  id: Swimmer-v5
  kwargs: {}
  max_episode_steps: null
  num: 1
  subprocesses: true
  log_info: []
algo: sac_v1
networks:
  hidden:
  - 128
  - 128
  - 128
alpha:
  learned: true
  value: 1.0
  target_entropy: -1.0
gamma: 0.997
tau: 0.005
target_interval: 1
lr: 0.0003
batch_size: 128
buffer_size: 1000000
reward_scale: 1.0
total_steps: 250000
warmup_steps: 10000
updates_per_step: 1.0
noise_correlation: 0.9
init: null
seed: 0
device: cpu
backend: auto
threads: 1
eval:
  every: 25000
  episodes: 3
log:
  every: 1000
save:
  every: 50000
