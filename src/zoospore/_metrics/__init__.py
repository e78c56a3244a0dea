"""Metrics, which accumulate in NumPy. Both `train` and `nn` offer them."""
