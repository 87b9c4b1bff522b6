# What `optuna` stands for in sac-train. By itself that sweeper would look for the lowest return.
defaults:
  - optuna

direction: maximize  # The final return
n_jobs: 0  # Trials proposed at a time; 0 is as many as run at once
max_failure_rate: 1.0  # A trial that diverges does not end the search
