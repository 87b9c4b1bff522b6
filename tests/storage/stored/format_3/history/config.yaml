env:
  id: tests.kinds:Echo
  kwargs: {}
  max_episode_steps: 20
  action_repeat: 1
  wrappers: []
  num: 1
  subprocesses: true
  log_info: []
observation:
  history: 3
  critic_only:
  - truth
  image_size: 32
algo: sac_v1
networks:
  hidden:
  - 8
  activation: relu
  batch_norm: false
  encoder: null
critic:
  hidden: null
  bins: null
  layer_norm: true
  batch_norm: false
normalise:
  observations: false
  rewards: false
  reward_offset: false
alpha:
  learned: true
  value: 1.0
  target_entropy: null
  entropy_per_action: -1.0
  choice_entropy: 0.3
gamma: 0.99
n_step: 1
tau: 0.005
target_interval: 1
policy_interval: 1
policy_tau: null
lr: 0.0003
lr_decay:
  to: null
  steps: null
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
  every: 10000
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
