# @package _global_
algo: sac_v2  # Haarnoja et al. 2018, arXiv:1812.05905: a policy and two Q networks
