"""Compiling functions with Numba, caching them, and calling many as one."""
