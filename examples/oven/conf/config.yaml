defaults:
  - env: oven
  - algo: sac_plus
  - networks: tiny
  - _self_

total_steps: 8000

hydra:
  run:
    dir: runs/load_${env.kwargs.load}/${sac.stamp:}
