# What Hydra's launchers and sweepers see. A job's settings are in its own config.yaml by then.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

job: null  # The job's directory within the sweep's

hydra:
  output_subdir: null  # No .hydra folder
  sweep:
    subdir: .  # No folder for Hydra's own numbering of the jobs
  job:
    name: sac-train  # As Slurm lists it
    chdir: false  # Relative paths mean the same in every job
