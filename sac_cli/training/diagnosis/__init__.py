"""Telling the user, once and with the remedy, why a run cannot learn or has not."""
