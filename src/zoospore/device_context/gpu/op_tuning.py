"""The speed of GPU operators."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._devices.tuning import conv_dgrad_algo, conv_fprop_algo, conv_wgrad_algo

__all__ = [
    "conv_dgrad_algo", "conv_fprop_algo", "conv_wgrad_algo",
]
# fmt: on
