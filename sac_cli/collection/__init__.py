"""Letting an actor play: for training, and without learning for evaluation."""
