"""From what users type and write to a checked config: Hydra, and what is ours around it."""
