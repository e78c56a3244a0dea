"""Layers with PyTorch's signatures, by family."""
