"""The one training loop and its fast paths."""
