"""Training batches from stored tiles, in NumPy."""
