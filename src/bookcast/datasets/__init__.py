"""Labels and features joined: splits, batches and the cache."""
