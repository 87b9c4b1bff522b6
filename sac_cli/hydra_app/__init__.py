"""From what users type and write to a checked config."""
