"""Optimizers. The arithmetic of each is in `_kernels/updates.py`."""
