"""The replay buffer, and the transforms that make a batch from its rows."""
