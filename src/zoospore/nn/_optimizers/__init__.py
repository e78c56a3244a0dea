"""Optimizers and schedules. The arithmetic of each optimizer is in `_eager/operators/optim`."""
