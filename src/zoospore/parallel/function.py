"""Annotations as functions."""

from zoospore._eager.operators.comm.sharding import reshard

__all__ = ["reshard"]
