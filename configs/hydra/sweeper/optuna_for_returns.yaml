# What `optuna` stands for in sac-train. By itself that sweeper would look for the lowest return.
defaults:
  - optuna

direction: maximize  # The final return
study_name: sac  # Kept in study.db, in the sweep's directory
max_failure_rate: 1.0  # A trial that diverges does not end the search
