"""The precision of Ascend operators."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.tuning import conv_allow_hf32, matmul_allow_hf32, op_precision_mode, precision_mode

__all__ = [
    "conv_allow_hf32", "matmul_allow_hf32", "op_precision_mode", "precision_mode",
]
# fmt: on
