env:
  id: Pendulum-v1
  kwargs: {}
  max_episode_steps: 20
  action_repeat: 1
  wrappers: []
  num: 1
  subprocesses: true
  log_info: []
observation:
  history: 1
  critic_only: []
  image_size: 32
algo: sac_plus
networks:
  hidden:
  - 8
  activation: relu
  batch_norm: true
  encoder: null
critic:
  hidden: null
  bins: 64
  layer_norm: false
  batch_norm: true
normalise:
  observations: true
  rewards: true
  reward_offset: true
alpha:
  learned: true
  value: 1.0
  target_entropy: null
  entropy_per_action: -0.5
  choice_entropy: 0.3
gamma: 0.99
n_step: 3
tau: 0.02
target_interval: 1
policy_interval: 2
policy_tau: 0.01
lr: 0.001
lr_decay:
  to: 0.0003
  steps: 100000
batch_size: 8
buffer_size: 1000000
reward_scale: 1.0
total_steps: 50
warmup_steps: 30
updates_per_step: 1.0
noise_correlation: 0.0
her: auto
demos: null
update_timing: step
init: null
seed: 0
device: cpu
backend: auto
threads: 1
eval:
  every: 2500
  episodes: 2
  seed: 0
  kwargs: {}
  metric: return
log:
  every: 10
save:
  every: 50000
stop:
  at_return: null
  at_success: null
  after_minutes: null
name: null
track: null
