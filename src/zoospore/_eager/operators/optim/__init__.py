"""Optimizers' update rules, clipping and loss scaling."""
