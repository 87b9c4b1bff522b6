"""The torch learner: the definition of an update. Start with update.py."""
