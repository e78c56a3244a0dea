"""Triton kernels from fused regions, and their replay as CUDA graphs."""
