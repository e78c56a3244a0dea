"""The NumPy dtypes that MindSpore adds."""

from ml_dtypes import bfloat16

__all__ = ["bfloat16"]
