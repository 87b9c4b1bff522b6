"""A run from the request to its end: checks, wiring, signals and saves. Also scoring one."""
