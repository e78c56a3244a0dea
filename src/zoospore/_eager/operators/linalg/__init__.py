"""Products, norms, factorisations and linear systems."""
