"""Sharing tensors with other libraries."""

from zoospore._eager.tensor.families.memory import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
