defaults:
  - env: oven
  - algo: sac_plus
  - networks: tiny
  - _self_

total_steps: 8000
fit: []  # No reward is far away, and the search for one costs precision in so short a run

hydra:
  run:
    dir: runs/load_${env.kwargs.load}/${sac.stamp:}
