"""The precision of GPU operators."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.tuning import conv_allow_tf32, matmul_allow_tf32

__all__ = [
    "conv_allow_tf32", "matmul_allow_tf32",
]
# fmt: on
