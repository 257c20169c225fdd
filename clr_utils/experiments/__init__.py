"""Runs, their records and metrics, and sweeps of them."""
