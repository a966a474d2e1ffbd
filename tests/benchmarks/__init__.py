"""Benchmarks and simulations. Run one with ``python -m tests.benchmarks.NAME``."""
