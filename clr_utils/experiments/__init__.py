"""Runs, their records and metrics, and the papers' own tables."""
