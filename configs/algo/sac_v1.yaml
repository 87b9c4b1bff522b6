# @package _global_
algo: sac_v1  # Haarnoja et al. 2018, arXiv:1801.01290: a policy, two Q networks and a V network
