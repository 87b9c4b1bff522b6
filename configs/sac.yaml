# Hydra's own settings for sac-train. Yours win.
defaults:
  - _self_
  - override hydra/launcher: sac_cli
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

hydra:
  run:
    dir: outputs/${sac.task:${env.id}}/${sac.prefix:${name}}${sac.stamp:}  # Also set by out=
  sweep:
    dir: outputs/sweeps/${sac.prefix:${name}}${sac.stamp:}  # The same, under -m
  output_subdir: null  # No .hydra folder: a run's config.yaml has every setting
  job:
    name: sac-train  # As Slurm lists it
    chdir: false  # Relative paths mean the same in every job
