"""Sharing tensors with other libraries."""

from zoospore._eager.tensor.families.memory import from_dlpack, to_dlpack
from zoospore._extensions.dispatch import MsDispatchMode

__all__ = ["MsDispatchMode", "from_dlpack", "to_dlpack"]
