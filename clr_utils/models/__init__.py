"""Backbones, and what they cost."""
