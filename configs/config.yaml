# The primary config, unless a folder of yours has one. It has nothing to say: every primary config
# begins with sac.yaml, and the settings' defaults are in sac_cli/config/schema.py.
defaults:
  - _self_
