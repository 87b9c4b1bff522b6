"""Tasks that no preset knows, to measure what `env=` alone gives. See `__main__.py`."""
