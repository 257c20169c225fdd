"""The papers' claims, each judged from the records."""
