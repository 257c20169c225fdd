"""What the notebooks share: profiles, and the wording and display of results."""
