"""Map tensors: weights whose rows are found by key, and made on first use."""
