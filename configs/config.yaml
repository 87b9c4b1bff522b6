# The base defaults: the papers' settings. Later wins: this file, the environment's preset
# (env/), the algorithm's own settings (algo/), config=FILE, the command line.
defaults:
  - _self_
  - algo: sac_v1
  - networks: paper
  - alpha: learned

env:
  id: Pendulum-v1  # A registered id, module:Id, module:Class or file.py:Class; typed as env=ID
  kwargs: {}  # Arguments of the environment's constructor
  max_episode_steps: null  # Time limit of an episode; null keeps the environment's own
  num: 1  # Copies of the environment that collect side by side
  subprocesses: true  # With several copies, give each a process of its own
  log_info: []  # Numeric entries of `info` to sum over each episode and log

networks:
  activation: relu  # Of every hidden layer: relu, tanh, elu or silu
critic:
  hidden: null  # Widths of the Q and V networks; null is networks.hidden
  bins: null  # Returns that a categorical critic spreads its belief over; null is a plain Q value
  layer_norm: false  # Normalise each hidden layer of the Q and V networks
normalise:
  observations: false  # By their running mean and standard deviation
  rewards: false  # By the largest discounted return so far

gamma: 0.99  # Discount of future rewards
n_step: 1  # Rewards summed before the critics' estimate takes over
tau: 0.005  # Share of the way that the target networks move toward the trained ones
target_interval: 1  # Updates between two moves of the target networks
lr: 3.0e-4  # Adam's learning rate, for the networks and alpha
batch_size: 256  # Transitions in an update
buffer_size: 1_000_000  # Transitions kept for replay
reward_scale: 1.0  # Factor on the rewards that the critics learn from

total_steps: 100_000  # Transitions to collect, summed over all copies
warmup_steps: 1_000  # First transitions, taken with random actions and no updates
updates_per_step: 1.0  # Updates for each transition; may be a fraction
noise_correlation: 0.0  # Correlation of the exploration noise from one step to the next
init: null  # A checkpoint whose networks the run starts from

seed: 0  # Seed of every random stream
device: cpu  # A torch device: cpu, cuda, cuda:1, mps
backend: auto  # auto, fused (compiled, CPU only) or torch
threads: 1  # Threads that share an update

eval:
  every: 10_000  # Steps between evaluations; 0 evaluates only at the end
  episodes: 10  # Episodes in an evaluation; 0 never evaluates
  seed: 0  # Fixes the evaluation's start states; null gives each run's seed its own
log:
  every: 1_000  # Steps between rows of metrics.csv
save:
  every: 50_000  # Steps between saves, which also come every five minutes
