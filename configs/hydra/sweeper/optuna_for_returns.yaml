# What `optuna` stands for in sac-train. By itself that sweeper would look for the lowest return.
defaults:
  - optuna

direction: maximize  # The final eval.metric, which is negated if lower is better
n_jobs: 0  # Trials proposed at a time; 0 fills the cores, but leaves four rounds to learn from
max_failure_rate: 1.0  # A trial that diverges does not end the search
