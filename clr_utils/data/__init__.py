"""Tasks, benchmarks and the batches made from them."""
