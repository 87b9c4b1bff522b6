# sac-train -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
defaults:
  - submitit_slurm

timeout_min: 240  # A job that needs longer saves, is requeued and resumes
max_num_timeout: 100  # How often that may happen; pre-emptions do not count
signal_delay_s: 120  # Notice before the time limit, in which the job saves
# Memory, CPUs and a GPU follow from the jobs, unless you set mem_gb, cpus_per_task, gres or the like
