"""Optimizers and schedules. The arithmetic of each optimizer is in `_kernels/updates`."""
