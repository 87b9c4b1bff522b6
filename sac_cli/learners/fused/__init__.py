"""The fused learner: the torch learner's compiled twin for the CPU. Start with update.py."""
