_target_: hydra_plugins.sac_cli_launcher.SacLauncher  # Each job is a process that can save and resume
jobs: null  # How many at once; null is one for each core. Also set by jobs=
