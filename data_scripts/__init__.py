"""Scripts that fetch or build each dataset."""
