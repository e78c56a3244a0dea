"""Attention in 16 bits: the library's kernels where they apply, and Triton kernels for masks and dropout."""
