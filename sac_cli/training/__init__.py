"""The loop and its parts: collection, replay and evaluation."""
