"""Sending a run to W&B or MLflow, from a process of its own that follows the run's files."""
